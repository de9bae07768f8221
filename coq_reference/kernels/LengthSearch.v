(** * The search for the two doubles around a length

    This file speaks of bits alone. [floats/LongSums.v] says what that means for real numbers. *)

From KNN.kernels Require Export Accumulator.

Section Search.
  Variable beyond : Z -> Z.
  Hypothesis is_sign : forall bits, 0 <= bits < INFINITE_BITS -> -1 <= beyond bits <= 1.
  Hypothesis not_negative : 0 <= beyond 0.

  (** The length is the double [below], or lies strictly between it and the next. *)
  Definition Brackets (below above : Z) : Prop :=
    0 <= below < INFINITE_BITS /\
    (above = below /\ beyond below = 0 \/
     above = below + 1 /\ beyond below = 1 /\ (above = INFINITE_BITS \/ beyond above = -1)).

  Let Side (bits side : Z) : Prop :=
    bits = INFINITE_BITS /\ side = -1 \/ 0 <= bits < INFINITE_BITS /\ side = beyond bits.

  Lemma side_of_spec bits : 0 <= bits <= INFINITE_BITS ->
    exists side, side_of beyond bits = Some side /\ -1 <= side <= 1 /\ Side bits side.
  Proof.
    intros. pose proof (is_sign bits). unfold side_of, Side.
    compare_all; eexists; (split; [reflexivity | lia]).
  Qed.

  Lemma walk_spec toward steps : forall last, Side last toward ->
    toward = 1 /\ INFINITE_BITS - last <= Z.of_nat steps \/ toward = -1 /\ last <= Z.of_nat steps ->
    exists below above, walk beyond steps toward last = Some (below, above) /\ Brackets below above.
  Proof.
    assert (0 < INFINITE_BITS) by easy.
    induction steps as [| steps IH]; intros last Hlast Hsteps;
      assert (last = 0 -> 0 <= beyond last) by (now intros ->); unfold Side in Hlast; [lia |].
    cbn [walk]. destruct (side_of_spec (last + toward)) as (side & -> & ? & Hside); [lia |].
    destruct (Z.eqb_spec side toward) as [-> |]; [apply IH; [easy | lia] |].
    unfold Side, Brackets in *.
    destruct (Z.eqb_spec side 0); do 2 eexists; (split; [reflexivity |]).
    - lia.
    - destruct Hsteps as [[? _] | [? _]];
        [rewrite Z.min_r, Z.max_l by lia | rewrite Z.min_l, Z.max_r by lia]; lia.
  Qed.

  Lemma round_both_ways_spec steps near :
    near mod 2 ^ 63 <= INFINITE_BITS -> INFINITE_BITS <= Z.of_nat steps ->
    exists below above,
      round_both_ways beyond steps near = Some (below, above) /\ Brackets below above.
  Proof.
    intros. unfold round_both_ways. pose proof (Z.mod_pos_bound near (2 ^ 63) eq_refl).
    destruct (side_of_spec (near mod 2 ^ 63)) as (side & -> & ? & Hside); [lia |].
    destruct (Z.eqb_spec side 0); [| apply walk_spec; [easy | lia]].
    do 2 eexists. split; [reflexivity |]. unfold Side, Brackets in *. lia.
  Qed.
End Search.

(** ** Doubles are in the order of their bits *)

Lemma units_next bits : 0 <= bits < 2 ^ 63 - 1 -> units bits < units (bits + 1).
Proof.
  intros. unfold units, double_sign, double_digits, double_exponent, biased.
  rewrite !(Z.mod_small _ 2048) by divide.
  assert (0 <= bits / 2 ^ 52 /\ 0 <= bits mod 2 ^ 52 /\
    ((bits + 1) / 2 ^ 52 = bits / 2 ^ 52 /\ (bits + 1) mod 2 ^ 52 = bits mod 2 ^ 52 + 1 \/
     (bits + 1) / 2 ^ 52 = bits / 2 ^ 52 + 1 /\ (bits + 1) mod 2 ^ 52 = 0 /\
       bits mod 2 ^ 52 = 2 ^ 52 - 1)) as (He & Hm & [[-> ->] | (-> & -> & ->)]) by divide;
    revert He; generalize (bits / 2 ^ 52); intros e He.
  - apply Z.mul_lt_mono_pos_r; [apply Z.pow_pos_nonneg; lia | compare_all].
  - destruct (Z.eq_dec e 0) as [-> |]; [now compare_all |].
    replace (Z.max (e + 1) 1 - 1075 + 1074) with (Z.succ (Z.max e 1 - 1075 + 1074)) by lia.
    rewrite Z.pow_succ_r by lia.
    pose proof (Z.pow_pos_nonneg 2 (Z.max e 1 - 1075 + 1074) eq_refl ltac:(lia)) as P.
    revert P. generalize (2 ^ (Z.max e 1 - 1075 + 1074)). compare_all.
Qed.

Lemma units_monotone a b : 0 <= a <= b -> b < 2 ^ 63 -> units a <= units b.
Proof.
  intros [Ha Hab]. pattern b. revert b Hab. apply Z.le_ind; [now intros ? ? -> | lia |].
  intros b ? IH ?. pose proof (units_next b). unfold Z.succ in *. lia.
Qed.

Lemma units_negative bits : bits < 0 -> units bits <= 0.
Proof.
  intros. destruct (double_parts bits) as (? & ? & _). unfold units, double_sign.
  compare_all.
Qed.
