(** * The long accumulator is exact

    Each operation gives [Some] result, so it overflows no word and touches nothing but limbs. *)

From KNN.kernels Require Export LimbArrays.

(** [t] has [size] items and stands for [v]. Its limbs are no larger than [additions] can make
    them, and those outside its span are 0. The span ends by limb [reach]. *)
Record Stands (size : Z) (t : accumulator) (v additions reach : Z) : Prop := {
  has_size : len (limbs t) = size;
  has_number : number (limbs t) = v;
  limbs_small : forall j, Z.abs (item (limbs t) j) <= additions * 2 ^ 34;
  zero_outside : forall j, j < span_first t \/ span_stop t <= j -> item (limbs t) j = 0;
  span_inside : 4 <= span_first t /\ 0 <= span_stop t <= reach /\ reach <= size;
  has_room : additions <= MOST_ADDITIONS }.

(** The same, with 32 bits in each limb. *)
Definition Normal (size : Z) (t : accumulator) (v reach : Z) : Prop :=
  Stands size t v 1 reach /\ (forall j, Digit (item (limbs t) j)) /\
  (span_stop t = 0 \/ span_first t < span_stop t).

(** No sum of products of doubles goes past this limb. *)
Definition SUM_REACH := 136.

Lemma stands_weaken size t v n r v' n' r' : Stands size t v n r ->
  v = v' -> n <= n' <= MOST_ADDITIONS -> r <= r' <= size -> Stands size t v' n' r'.
Proof. intros [? ? H ? ? ?] ? ? ?. split; try easy; try lia. intros j. specialize (H j). lia. Qed.

Lemma stands_roomy size t v n r : Stands size t v n r -> forall j, Roomy (item (limbs t) j).
Proof. intros [_ _ H _ _ ?] j. specialize (H j). unfold Roomy, MOST_ADDITIONS in *. lia. Qed.

Lemma load_span size t v n r stop : Stands size t v n r -> span_stop t <= stop <= size ->
  exists used, load (limbs t) (span_first t) stop = Some used /\
    len used = Z.max 0 (stop - span_first t) /\ v = number used * BASE ^ span_first t /\
    forall P : Z -> Prop, (forall j, P (item (limbs t) j)) -> Forall P used.
Proof.
  intros [? <- _ Hzero ? _] ?.
  exists (items_from (limbs t) (span_first t) (Z.to_nat (stop - span_first t))).
  repeat split.
  - unfold load. now compare_all.
  - rewrite len_items. lia.
  - apply number_items; [lia |]. intros. apply Hzero. lia.
  - intros. now apply items_all.
Qed.

(** ** Clearing *)

Lemma zeros_stand size l : len l = size -> 4 <= size -> (forall j, item l j = 0) ->
  Stands size {| span_first := size; span_stop := 0; limbs := l |} 0 0 0.
Proof.
  intros ? ? E. split; cbn [limbs span_first span_stop]; try easy; try lia.
  - now apply number_zero.
  - intros. now rewrite E.
Qed.

(** Clearing a new accumulator, or one that is in use, leaves 0 with no additions counted. *)
Theorem accumulator_clear_correct : forall factors t, 1 <= factors ->
  t = new_accumulator factors \/ (exists v n r, Stands (factors * LIMBS) t v n r) ->
  exists t', clear t = Some t' /\ Stands (factors * LIMBS) t' 0 0 0.
Proof.
  intros factors t ? Ht. assert (4 <= factors * LIMBS) by (unfold LIMBS; lia).
  destruct Ht as [-> | (v & n & r & S)].
  - eexists. split; [reflexivity |]. cbn [new_accumulator limbs span_first span_stop].
    change (store_from ?l _ _) with l. set (l := repeat _ _).
    assert (E : len l = factors * LIMBS) by (unfold len, l; rewrite repeat_length; lia).
    rewrite E. apply zeros_stand; try easy. apply (item_all (fun x => x = 0)); [easy |].
    apply Forall_forall. apply repeat_spec.
  - pose proof S as [Hsize _ _ Hzero ? _]. unfold clear.
    destruct (load_span _ _ _ _ _ (span_stop t) S) as (used & -> & ? & _); [lia |].
    eexists. split; [reflexivity |]. rewrite Hsize.
    destruct (store_over (limbs t) (span_first t) (map (Z.mul 0) used)) as (? & E & _);
      rewrite ?len_map; try lia; [intros; apply Hzero; lia |].
    apply zeros_stand; try lia. intros. rewrite E. apply (item_all (fun x => x = 0)); [easy |].
    now apply Forall_map, Forall_forall.
Qed.

(** ** Adding a product of two doubles *)

Lemma add_row_spec size t v n r i times factor digits : Stands size t v n r -> n < MOST_ADDITIONS ->
  Z.abs times <= 2 -> Digit factor -> Forall Digit digits -> 4 <= i -> i + len digits < r ->
  exists t', add_row t i times factor digits = Some t' /\
    Stands size t' (v + times * factor * number digits * BASE ^ i) (n + 1) r.
Proof.
  intros S ? Ht Hf Hd ? ?. pose proof S as [? ? Hsmall Hzero ? _]. unfold add_row.
  destruct (add_row_loop_spec _ _ _ Ht Hf Hd (limbs t) i 0)
    as (l & -> & ? & ? & Hsame & Hnear); try easy; try lia.
  { intros. apply (stands_roomy _ _ _ _ _ S). }
  eexists. split; [reflexivity |]. split; cbn [limbs span_first span_stop]; try lia; intros j.
  - specialize (Hsmall j). specialize (Hnear j). lia.
  - intros. rewrite Hsame by lia. apply Hzero. lia.
Qed.

Lemma double_parts bits : 0 <= double_digits bits < 2 ^ 53 /\
  -1074 <= double_exponent bits <= 972 /\ (double_sign bits = 1 \/ double_sign bits = -1).
Proof.
  unfold double_digits, double_exponent, double_sign.
  assert (0 <= biased bits < 2048) by now apply Z.mod_pos_bound.
  pose proof (Z.mod_pos_bound bits (2 ^ 52)). compare_all.
Qed.

Lemma four_digits_spec n : 0 <= n < 2 ^ 128 ->
  Forall Digit (four_digits n) /\ number (four_digits n) = n.
Proof. intros. unfold four_digits. split; [repeat constructor | cbn [number]]; divide. Qed.

(** [times * a * b], in units of 2^LOWEST. *)
Definition term_value (term : Z * Z * Z) : Z :=
  let '(times, a, b) := term in times * units a * units b * 2 ^ 128.

Definition exact_sum (terms : list (Z * Z * Z)) : Z := fold_right Z.add 0 (map term_value terms).

Definition SmallTimes (term : Z * Z * Z) : Prop := Z.abs (fst (fst term)) <= 2.

Lemma add_product_spec size t v n r times a b : Stands size t v n r -> n < MOST_ADDITIONS ->
  SUM_REACH <= r -> Z.abs times <= 2 ->
  exists t', add_product t times a b = Some t' /\
    Stands size t' (v + term_value (times, a, b)) (n + 1) r.
Proof.
  intros S ? ? ?. pose proof (span_inside _ _ _ _ _ S). unfold add_product, term_value, units.
  destruct (_ || _) eqn:Hzero.
  { exists t. split; [easy |]. apply (stands_weaken _ _ _ _ _ _ _ _ S); lia. }
  clear Hzero. destruct (double_parts a) as (? & ? & Ha), (double_parts b) as (? & ? & Hb).
  destruct (four_digits_spec (double_digits a * double_digits b)) as [Hd E]; [nia |].
  set (place := _ - LOWEST). assert (Hplace : 128 <= place <= 4220) by (unfold place, LOWEST; lia).
  pose proof (Z.mod_pos_bound place 32 eq_refl). pose proof (Z.div_mod place 32 ltac:(easy)).
  destruct (add_row_spec _ _ _ _ _ (place / 32) (times * double_sign a * double_sign b)
    (2 ^ (place mod 32)) (four_digits (double_digits a * double_digits b)) S)
    as (t' & -> & S'); try easy.
  - destruct Ha as [-> | ->], Hb as [-> | ->]; lia.
  - split; [now apply Z.pow_nonneg | now apply Z.pow_lt_mono_r].
  - lia.
  - change (len _) with 4. unfold SUM_REACH in *. lia.
  - exists t'. split; [easy |]. apply (stands_weaken _ _ _ _ _ _ _ _ S'); [| lia | lia].
    assert (P : 2 ^ (place mod 32) * BASE ^ (place / 32) =
      2 ^ (double_exponent a + 1074) * 2 ^ (double_exponent b + 1074) * 2 ^ 128).
    { unfold BASE. rewrite <- Z.pow_mul_r, <- !Z.pow_add_r by lia. f_equal.
      unfold place, LOWEST in *. lia. }
    rewrite E. f_equal.
    transitivity (times * double_sign a * double_sign b * double_digits a * double_digits b *
      (2 ^ (place mod 32) * BASE ^ (place / 32))); [| rewrite P]; ring.
Qed.

(** Up to [MOST_ADDITIONS] in all, adding products of doubles overflows no word, stays within the
    array, and leaves limbs that stand for the exact sum. *)
Theorem accumulator_sum_exact : forall size terms t v n r, Stands size t v n r ->
  SUM_REACH <= size -> Forall SmallTimes terms -> n + Z.of_nat (length terms) <= MOST_ADDITIONS ->
  exists t', add_products t terms = Some t' /\
    Stands size t' (v + exact_sum terms) (n + Z.of_nat (length terms)) (Z.max r SUM_REACH).
Proof.
  intros size terms t v n r S ? Hterms Hn. pose proof S as [_ _ _ _ ? ?].
  apply (stands_weaken _ _ _ _ _ v n (Z.max r SUM_REACH)) in S; try lia.
  revert S Hn. generalize (Z.max r SUM_REACH) (Z.le_max_r r SUM_REACH). clear - Hterms.
  intros r Hr. revert t v n.
  induction Hterms as [| [[times a] b] terms Ht _ IH]; intros t v n S Hn;
    cbn [add_products length] in *.
  - exists t. split; [easy |]. now rewrite !Z.add_0_r.
  - destruct (add_product_spec _ _ _ _ _ times a b S) as (t1 & -> & S1); try easy; try lia.
    pose proof (span_inside _ _ _ _ _ S1).
    destruct (IH _ _ _ S1) as (t' & -> & S'); try lia.
    exists t'. split; [easy |]. apply (stands_weaken _ _ _ _ _ _ _ _ S'); [| lia | lia].
    symmetry. apply Z.add_assoc.
Qed.

(** Two scores of 20 products an axis, on 2^21 axes, leave room to spare. *)
Example scores_have_room : 2 * 20 * 2 ^ 21 < MOST_ADDITIONS / 2.
Proof. reflexivity. Qed.

(** ** The sign *)

(** [sign_of] gives the sign of the number that the limbs stand for, and no carry overflows. *)
Theorem accumulator_sign_correct : forall size t v n r, Stands size t v n r ->
  sign_of t = Some (Z.sgn v).
Proof.
  intros size t v n r S. pose proof (span_inside _ _ _ _ _ S). unfold sign_of.
  destruct (load_span _ _ _ _ _ (span_stop t) S) as (used & -> & _ & Ev & Hall); [lia |].
  destruct (carry_through_spec used (Hall _ (stands_roomy _ _ _ _ _ S)) 0)
    as (digits & out & -> & Hlen & [Hd ->]%number_of_digits & E); [easy |].
  rewrite Hlen in Hd. rewrite Ev, Z.sgn_mul, (Z.sgn_pos (BASE ^ _)) by (apply power_positive; lia).
  f_equal. revert Hd E. generalize (BASE ^ len used). clear. intros. compare_all; nia.
Qed.

(** ** Normalizing *)

(** [normalize] gives the sign, and leaves the size of the number with 32 bits in each limb. It
    needs one limb more. *)
Theorem accumulator_normalize_correct : forall size t v n r, Stands size t v n r -> r < size ->
  4 <= size -> exists t', normalize t = Some (Z.sgn v, t') /\ Normal size t' (Z.abs v) (r + 1).
Proof.
  intros size t v n r S ? ?. pose proof S as [Hsize _ _ Hzero ? _]. unfold normalize.
  pose proof (stands_roomy _ _ _ _ _ S) as Hroomy. rewrite (accumulator_sign_correct _ _ _ _ _ S).
  destruct (load_span _ _ _ _ _ (span_stop t) S) as (span & _ & Hspan & Espan & Hbound); [lia |].
  destruct (load_span _ _ _ _ _ (span_stop t + 1) S) as (used & -> & Hused & Ev & Hall); [lia |].
  destruct (carry_through_spec (map (Z.mul (Z.sgn v)) used)) with (carry := 0)
    as (digits & out & -> & Hlen & Hd & E); [| easy |].
  { apply Forall_map, Hall. intros j. specialize (Hroomy j). unfold Roomy in *.
    destruct (Z.sgn_spec v) as [[_ ->] | [[_ ->] | [_ ->]]]; lia. }
  rewrite len_map, ?number_scaled in *.
  pose proof (power_positive (span_first t) ltac:(lia)) as Hpower.
  assert (Hsgn : Z.sgn v * number used = Z.abs (number used)).
  { rewrite Ev, Z.sgn_mul, (Z.sgn_pos (BASE ^ _)), <- Z.sgn_abs by easy. ring. }
  assert (Hfits : Z.abs (number used) < BASE ^ len used).
  { replace (number used) with (number span) by (clear - Espan Ev Hpower; nia).
    apply Hbound, number_of_roomy in Hroomy. pose proof (power_positive _ (len_nonneg span)) as Hp.
    assert (len used = len span \/ len used = len span + 1) as [Eq | ->] by lia.
    - replace (len span) with 0 in * by lia. rewrite Eq. clear - Hroomy. cbn in *. lia.
    - rewrite power_next by apply len_nonneg. revert Hroomy Hp. generalize (BASE ^ len span).
      clear. unfold BASE. lia. }
  assert (Edigits : number digits = Z.abs (number used)).
  { destruct (number_of_digits _ Hd) as [Hrange _]. rewrite Hlen, Hsgn in *.
    revert Hrange E Hfits. generalize (BASE ^ len used). clear. intros. assert (out = 0); nia. }
  pose proof (widen_spec digits (len (limbs t)) 0 (span_first t) ltac:(lia)) as W.
  destruct widen as [first stop], W as (? & Hin & ?).
  clear E Hfits Hsgn Espan Hspan Hbound.
  destruct (store_over (limbs t) (span_first t) digits) as (? & Hitem & Hnumber); try lia.
  { intros. apply Hzero. lia. }
  pose proof (item_all Digit digits ltac:(easy) Hd) as Hdigit.
  eexists. split; [reflexivity |]. split; [split | split]; cbn [limbs span_first span_stop];
    try easy; try (intros j; rewrite Hitem); try easy.
  - lia.
  - now rewrite Hnumber, Edigits, Ev, Z.abs_mul, (Z.abs_eq (BASE ^ _)) by lia.
  - specialize (Hdigit (j - span_first t)). clear - Hdigit. unfold Digit, BASE in *. lia.
  - specialize (Hin j). clear - Hin. lia.
  - lia.
  - lia.
Qed.

(** [top_digits] reads nothing but limbs of a normalized number, and its exponent is even. *)
Theorem top_digits_within_array : forall size t v r, Normal size t v r ->
  exists digits half, top_digits t = Some (digits, 2 * half).
Proof.
  intros size t v r ([? _ _ _ ? _] & _ & ?). unfold top_digits, load, LOWEST.
  compare_all; eexists; [now exists 0 | exists (16 * (span_stop t - 3) - 1138)].
  do 2 f_equal. lia.
Qed.

(** ** Multiplying *)

Lemma add_rows_spec size r sign digits factors : Z.abs sign <= 2 -> Forall Digit digits ->
  Forall Digit factors -> forall t v n i, Stands size t v n r ->
  n + len factors <= MOST_ADDITIONS -> 4 <= i ->
  len factors = 0 \/ i + len factors + len digits <= r ->
  exists t', add_rows t i sign factors digits = Some t' /\
    Stands size t' (v + sign * number factors * number digits * BASE ^ i) (n + len factors) r.
Proof.
  intros ? ?. induction 1 as [| factor factors ? _ IH]; intros t v n i S; cbn [add_rows number].
  - exists t. split; [easy |]. now rewrite Z.mul_0_r, !Z.add_0_r.
  - rewrite len_cons. intros. pose proof (len_nonneg factors). pose proof (span_inside _ _ _ _ _ S).
    assert (exists t1, (if factor =? 0 then Some t else add_row t i sign factor digits) = Some t1 /\
      Stands size t1 (v + sign * factor * number digits * BASE ^ i) (n + 1) r) as (t1 & -> & S1).
    { destruct (Z.eqb_spec factor 0) as [-> |]; [| apply add_row_spec; easy || lia].
      exists t. split; [easy |]. apply (stands_weaken _ _ _ _ _ _ _ _ S); lia. }
    destruct (IH _ _ _ (i + 1) S1) as (t' & -> & S'); try lia.
    exists t'. split; [easy |]. apply (stands_weaken _ _ _ _ _ _ _ _ S'); [| lia | lia].
    rewrite power_next by lia. ring.
Qed.

(** [add_multiple] adds the exact product of two normalized numbers, if the array is as long as
    their reaches together. It counts as one addition for each limb of the first. *)
Theorem accumulator_multiple_exact : forall size t v n r sign size_a a x ra size_b b y rb,
  Stands size t v n r -> Normal size_a a x ra -> Normal size_b b y rb -> Z.abs sign <= 2 ->
  ra + rb <= size -> n + ra <= MOST_ADDITIONS ->
  exists t', add_multiple t sign a b = Some t' /\
    Stands size t' (v + sign * x * y) (n + ra) (Z.max r (ra + rb)).
Proof.
  intros size t v n r sign size_a a x ra size_b b y rb S (Sa & Da & _) (Sb & Db & Hb) Hsign ? ?.
  pose proof S as [_ _ _ _ ? ?]. pose proof (span_inside _ _ _ _ _ Sa).
  pose proof (span_inside _ _ _ _ _ Sb). unfold add_multiple.
  apply (stands_weaken _ _ _ _ _ v n (Z.max r (ra + rb))) in S; try lia.
  destruct (load_span _ _ _ _ _ (span_stop a) Sa) as (factors & -> & ? & -> & Fa); [lia |].
  destruct (load_span _ _ _ _ _ (span_stop b) Sb) as (digits & -> & ? & -> & Fb); [lia |].
  destruct (Z.eqb_spec (span_stop b) 0).
  - exists t. split; [easy |]. apply (stands_weaken _ _ _ _ _ _ _ _ S); [| lia | lia].
    rewrite (number_zero digits); [ring |]. intros. apply item_outside. lia.
  - destruct (add_rows_spec _ _ _ _ _ Hsign (Fb _ Db) (Fa _ Da) _ _ _
      (span_first a + span_first b) S) as (t' & -> & S'); try lia.
    exists t'. split; [easy |]. apply (stands_weaken _ _ _ _ _ _ _ _ S'); [| lia | lia].
    rewrite Z.pow_add_r by lia. ring.
Qed.

(** An accumulator made for three factors has room to multiply two normalized sums, normalize
    the product, multiply that by a third on either side, and normalize again. *)
Theorem accumulator_product_of_three : forall zero size_a a x size_b b y size_c c z,
  let size := 3 * LIMBS in let reach := SUM_REACH + 1 in Stands size zero 0 0 0 ->
  Normal size_a a x reach -> Normal size_b b y reach -> Normal size_c c z reach ->
  exists two sign pair, add_multiple zero 1 a b = Some two /\ normalize two = Some (sign, pair) /\
    forall p q, (p, q) = (pair, c) \/ (p, q) = (c, pair) ->
    exists three sign result, add_multiple zero 1 p q = Some three /\
      normalize three = Some (sign, result) /\ Normal size result (Z.abs (x * y * z)) 413.
Proof.
  intros zero size_a a x size_b b y size_c c z size reach S Na Nb Nc.
  pose proof (fun size_p p u rp size_q q w rq =>
    accumulator_multiple_exact _ _ _ _ _ 1 size_p p u rp size_q q w rq S) as multiply.
  destruct (multiply _ _ _ _ _ _ _ _ Na Nb) as (two & E2 & S2); try easy.
  destruct (accumulator_normalize_correct _ _ _ _ _ S2) as (pair & E & Np); try easy.
  do 3 eexists. split; [exact E2 |]. split; [exact E |]. intros p q [[= -> ->] | [= -> ->]].
  1: destruct (multiply _ _ _ _ _ _ _ _ Np Nc) as (three & E3 & S3); try easy.
  2: destruct (multiply _ _ _ _ _ _ _ _ Nc Np) as (three & E3 & S3); try easy.
  all: destruct (accumulator_normalize_correct _ _ _ _ _ S3) as (result & E4 & N); try easy.
  all: do 3 eexists; split; [exact E3 |]; split; [exact E4 |].
  all: rewrite !Z.add_0_l, !Z.mul_1_l, Z.abs_mul, Z.abs_involutive in N; rewrite Z.abs_mul.
  - exact N.
  - now rewrite Z.mul_comm.
Qed.
