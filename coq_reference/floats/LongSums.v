(** * The long accumulator, in real numbers

    The files in [kernels/] speak of integers and bits. Here Flocq says what the bits mean. *)

From Flocq Require Import IEEE754.Binary IEEE754.Bits.
From KNN.kernels Require Import LengthSearch.
From KNN.floats Require Import ErrorFree.
Open Scope R_scope.

(** The double whose bits, read as a signed integer, are [bits]. *)
Definition double_of (bits : Z) : binary64 := b64_of_bits (bits mod 2 ^ 64).
Definition real_of (bits : Z) : R := B2R 53 1024 (double_of bits).

Definition FiniteBits (bits : Z) : Prop :=
  (- 2 ^ 63 <= bits < 2 ^ 63)%Z /\ is_finite 53 1024 (double_of bits) = true.

Lemma every_double_has_bits x : is_finite 53 1024 x = true ->
  exists bits, FiniteBits bits /\ double_of bits = x.
Proof.
  intros. exists ((bits_of_b64 x + 2 ^ 63) mod 2 ^ 64 - 2 ^ 63)%Z.
  assert (0 <= bits_of_b64 x < 2 ^ 64)%Z by now apply (bits_of_binary_float_range 52 11).
  unfold FiniteBits. replace (double_of _) with x; [repeat split; easy || divide |].
  unfold double_of. replace (_ mod _)%Z with (bits_of_b64 x) by divide.
  symmetry. exact (binary_float_of_bits_of_binary_float 52 11 eq_refl eq_refl eq_refl x).
Qed.

Lemma decoded bits : (- 2 ^ 63 <= bits < 2 ^ 63)%Z ->
  is_finite 53 1024 (double_of bits) = negb (biased bits =? 2047)%Z /\
  (biased bits <> 2047%Z ->
   real_of bits = IZR (double_sign bits * double_digits bits) * two (double_exponent bits)).
Proof.
  intros. unfold real_of, double_of, b64_of_bits, binary_float_of_bits.
  rewrite B2R_FF2B, is_finite_FF2B. unfold binary_float_of_bits_aux.
  replace (split_bits _ _ _) with (bits <? 0, bits mod 2 ^ 52, biased bits)%Z.
  2: { unfold split_bits, biased.
       f_equal; [f_equal |]; [compare_all; easy || (exfalso; divide) | divide ..]. }
  unfold double_sign, double_digits, double_exponent.
  pose proof (Z.mod_pos_bound bits (2 ^ 52) eq_refl) as Hm.
  assert (He : (0 <= biased bits < 2048)%Z) by now apply Z.mod_pos_bound.
  revert Hm He. generalize (bits mod 2 ^ 52)%Z (biased bits) (bits <? 0)%Z. intros m e s Hm He.
  change (2 ^ 11 - 1)%Z with 2047%Z.
  destruct (Zeq_bool_spec e 0) as [-> |]; [| destruct (Zeq_bool_spec e 2047) as [-> |]].
  - change (0 <? 0)%Z with false. cbv iota. rewrite Z.add_0_r.
    destruct m, s; try lia; (split; [easy | intros _]); reflexivity || (symmetry; apply Rmult_0_l).
  - split; [destruct m; reflexivity | now intros []].
  - compare_all. destruct (m + 2 ^ 52)%Z eqn:E; try lia. split; [easy | intros _].
    unfold FF2R, F2R. cbn [Fnum Fexp]. f_equal; [now destruct s | f_equal].
    change (SpecFloat.emin _ _) with (-1074)%Z. lia.
Qed.

(** The sign, the digits and the exponent that the kernel reads from the bits of a finite double
    give exactly its value in IEEE 754. *)
Theorem decode_double_exact : forall bits, FiniteBits bits ->
  real_of bits = IZR (double_sign bits * double_digits bits) * two (double_exponent bits).
Proof.
  intros bits [[E H]%decoded Hfinite]. apply H. rewrite E in Hfinite.
  revert Hfinite. now compare_all.
Qed.

Lemma real_units bits : FiniteBits bits -> real_of bits = IZR (units bits) * two (-1074).
Proof.
  intros ->%decode_double_exact. unfold units. destruct (double_parts bits) as (_ & ? & _).
  rewrite (mult_IZR (_ * _)), (IZR_Zpower radix2), Rmult_assoc, <- bpow_plus by lia.
  do 2 f_equal. lia.
Qed.

(** ** Sums of products *)

Definition sign_R (x : R) : Z := match Rcompare x 0 with Lt => -1 | Eq => 0 | Gt => 1 end.

Lemma sign_cases x :
  x < 0 /\ sign_R x = (-1)%Z \/ x = 0 /\ sign_R x = 0%Z \/ 0 < x /\ sign_R x = 1%Z.
Proof. unfold sign_R. destruct (Rcompare_spec x 0); auto. Qed.

Fixpoint real_sum (terms : list (Z * Z * Z)) : R :=
  match terms with
  | [] => 0
  | (times, a, b) :: rest => IZR times * real_of a * real_of b + real_sum rest
  end.

Definition FiniteTerm (term : Z * Z * Z) : Prop :=
  SmallTimes term /\ FiniteBits (snd (fst term)) /\ FiniteBits (snd term).

Lemma real_sum_exact terms : Forall FiniteTerm terms ->
  real_sum terms = IZR (exact_sum terms) * two LOWEST.
Proof.
  induction 1 as [| [[times a] b] terms (_ & Ha & Hb) _ IH]; [symmetry; apply Rmult_0_l |].
  change (exact_sum (?x :: ?l)) with (term_value x + exact_sum l)%Z.
  cbn [real_sum]. unfold term_value.
  rewrite IH, (real_units a), (real_units b), plus_IZR, !mult_IZR, (IZR_Zpower radix2) by easy.
  assert (E : two (-1074) * two (-1074) = two 128 * two LOWEST) by now rewrite <- !bpow_plus.
  apply (f_equal (Rmult (IZR times * IZR (units a) * IZR (units b)))) in E. revert E.
  generalize (two (-1074)) (two 128) (two LOWEST). intros. lra.
Qed.

(** Clear an accumulator and add up to 2^28 products of finite doubles, each at most twice over:
    the limbs stand for the sum in real numbers, and [sign_of] gives its sign. *)
Theorem sum_of_products_sign_correct : forall factors terms, (1 <= factors)%Z ->
  Forall FiniteTerm terms -> (Z.of_nat (length terms) <= MOST_ADDITIONS)%Z ->
  exists zero total, clear (new_accumulator factors) = Some zero /\
    add_products zero terms = Some total /\
    IZR (number (limbs total)) * two LOWEST = real_sum terms /\
    sign_of total = Some (sign_R (real_sum terms)).
Proof.
  intros factors terms Hf Hterms ?.
  destruct (accumulator_clear_correct factors _ Hf (or_introl eq_refl)) as (zero & ? & S).
  destruct (accumulator_sum_exact _ terms _ _ _ _ S) as (total & ? & S'); try easy.
  { unfold SUM_REACH, LIMBS. lia. }
  { revert Hterms. apply Forall_impl. now intros ? []. }
  exists zero, total. rewrite (accumulator_sign_correct _ _ _ _ _ S'), (has_number _ _ _ _ _ S').
  rewrite real_sum_exact, Z.add_0_l by easy. repeat split; try easy. f_equal. unfold sign_R.
  rewrite <- (Rmult_0_l (two LOWEST)), Rcompare_mult_r, Rcompare_IZR by apply bpow_gt_0.
  now destruct (exact_sum terms).
Qed.

(** ** A 64-bit integer as two doubles *)

Definition split_integer (n : Z) : R * R :=
  two_sum (fl (IZR (n - n mod 2048))) (fl (IZR (n mod 2048))).

(** A signed or unsigned 64-bit integer splits into the nearest double and a second double, which
    is exactly the rest. *)
Theorem split_integer_exact : forall n, (- 2 ^ 63 <= n < 2 ^ 64)%Z ->
  let (high, rest) := split_integer n in
  high = fl (IZR n) /\ Holds Double rest /\ high + rest = IZR n.
Proof.
  intros n Hn. assert (Hupper : Holds Double (IZR (n - n mod 2048))).
  { apply generic_format_FLT. exists (Float radix2 (n / 2048) 11); [| | easy].
    - unfold F2R. cbn [Fnum Fexp]. change (two 11) with 2048. rewrite <- mult_IZR. f_equal. divide.
    - change (Z.abs (n / 2048) < 2 ^ 53)%Z. divide. }
  assert (Hlower : Holds Double (IZR (n mod 2048))).
  { rewrite <- (Rmult_1_r (IZR _)). apply (holds_count Double _ 0); [divide | easy]. }
  assert (Hrest : Holds Double (snd (split_integer n))) by apply rnd_holds.
  revert Hrest. unfold split_integer. rewrite 2 rnd_exact, two_sum_exact by easy.
  rewrite <- plus_IZR, Z.sub_add. unfold lost. cbn [snd]. repeat split; [easy | ring].
Qed.

(** ** Rounding a length *)

Lemma finite_bits bits : (0 <= bits)%Z -> FiniteBits bits <-> (bits < INFINITE_BITS)%Z.
Proof.
  intros. unfold FiniteBits, INFINITE_BITS. split.
  - intros [Hrange Hfinite]. destruct (decoded _ Hrange) as [E _]. rewrite E in Hfinite.
    revert Hfinite. unfold biased. compare_all. divide.
  - split; [lia |]. destruct (decoded bits) as [-> _]; [lia |]. unfold biased.
    compare_all; easy || divide.
Qed.

Lemma real_monotone a b : FiniteBits a -> FiniteBits b -> (0 <= b)%Z -> (a <= b)%Z ->
  real_of a <= real_of b.
Proof.
  intros Ha Hb ? ?. rewrite !real_units by easy. apply Rmult_le_compat_r; [apply bpow_ge_0 |].
  apply IZR_le. destruct Hb as [? _]. pose proof (units_negative a).
  pose proof (units_monotone a b). pose proof (units_monotone 0 b).
  change (units 0) with 0%Z in *. lia.
Qed.

(** From any start that is not NaN, the search ends, and asks only about finite doubles that are
    not negative. It gives the greatest double that is not above the length, and the least that is
    not below it, which is infinity if no finite double is. *)
Theorem round_both_ways_correct : forall length beyond steps near, 0 <= length ->
  (forall bits, (0 <= bits < INFINITE_BITS)%Z -> beyond bits = sign_R (length - real_of bits)) ->
  (near mod 2 ^ 63 <= INFINITE_BITS)%Z -> (INFINITE_BITS <= Z.of_nat steps)%Z ->
  exists below above, round_both_ways beyond steps near = Some (below, above) /\
    FiniteBits below /\ real_of below <= length /\
    (above = INFINITE_BITS \/ FiniteBits above /\ length <= real_of above) /\
    forall x, FiniteBits x ->
      (real_of x <= length -> real_of x <= real_of below) /\
      (length <= real_of x -> FiniteBits above /\ real_of above <= real_of x).
Proof.
  intros length beyond steps near Hlength Hbeyond Hnear Hsteps.
  assert (Hsign : forall bits, (0 <= bits < INFINITE_BITS)%Z ->
    length < real_of bits /\ beyond bits = (-1)%Z \/ length = real_of bits /\ beyond bits = 0%Z \/
    real_of bits < length /\ beyond bits = 1%Z).
  { intros bits ->%Hbeyond. destruct (sign_cases (length - real_of bits)) as [[] | [[] | []]];
      [left | right; left | right; right]; split; easy || lra. }
  destruct (round_both_ways_spec beyond) with (3 := Hnear) (4 := Hsteps)
    as (below & above & E & Hrange & Hcases).
  { intros bits [[] | [[] | []]]%Hsign; lia. }
  { destruct (Hsign 0%Z) as [[Hzero] | [[] | []]]; try easy; try lia.
    change (real_of 0) with 0 in Hzero. lra. }
  exists below, above. assert (Hbelow : FiniteBits below) by now apply finite_bits.
  do 2 (split; [easy |]).
  destruct Hcases as [[-> ?] | (Hnext & ? & Habove)];
    destruct (Hsign below Hrange) as [[] | [[Hlow] | [Hlow]]]; try lia.
  - split; [lra |]. split; [right |]; intuition lra.
  - assert (Hhigh : (above < INFINITE_BITS)%Z -> FiniteBits above /\ length < real_of above).
    { split; [apply finite_bits; lia |]. destruct (Hsign above) as [[] | [[] | []]]; easy || lia. }
    split; [lra |]. split.
    { destruct (Z.eq_dec above INFINITE_BITS); [now left | right]. destruct Hhigh; [lia |].
      split; [easy | lra]. }
    intros x Hx. destruct (Z.le_gt_cases x below).
    + assert (real_of x <= real_of below) by now apply real_monotone.
      split; intros; [| exfalso]; lra.
    + assert (x < INFINITE_BITS)%Z by (apply finite_bits; [lia | easy]). destruct Hhigh; [lia |].
      assert (real_of above <= real_of x) by (apply real_monotone; easy || lia).
      split; [lra | easy].
Qed.
