(** * Stepping to an adjacent double, as the engine does to round a distance up *)

From KNN.floats Require Export Constants.

Notation double_above := (succ radix2 (FLT_exp (lowest Double) (precision Double))).
Notation double_below := (pred radix2 (FLT_exp (lowest Double) (precision Double))).
Notation spacing := (ulp radix2 (FLT_exp (lowest Double) (precision Double))).

Lemma spacing_range x : two (-1000) <= x -> ROUNDOFF * x < spacing x <= 2 * ROUNDOFF * x.
Proof.
  intros Hx. pose proof (bpow_gt_0 radix2 (-1000)).
  pose proof (ulp_FLT_gt radix2 (lowest Double) (precision Double) x) as Hlow.
  pose proof (ulp_FLT_le radix2 (lowest Double) (precision Double) x) as Hhigh.
  rewrite Rabs_pos_eq in * by lra. set (gap := spacing x) in *.
  change (- precision Double)%Z with (-53)%Z in *. change (1 - precision Double)%Z with (-52)%Z in *.
  lapply Hhigh; [constants; lra | now apply Rle_trans with (2 := Hx), bpow_le].
Qed.

Lemma gap_above x : two (-1000) <= x -> ROUNDOFF * x < double_above x - x <= 2 * ROUNDOFF * x.
Proof.
  intros Hx. pose proof (spacing_range x Hx). pose proof (bpow_gt_0 radix2 (-1000)).
  rewrite succ_eq_pos; lra.
Qed.

Lemma gap_below x : Holds Double x -> two (-999) <= x -> let p := double_below x in
  Holds Double p /\ ROUNDOFF * p < x - p <= 2 * ROUNDOFF * p.
Proof.
  intros Hx Hlarge p. split; [apply generic_format_pred; [typeclasses eauto | easy] |].
  replace x with (double_above p) by (apply succ_pred; [typeclasses eauto | easy]).
  apply gap_above, pred_ge_gt; [typeclasses eauto | now apply holds_two | easy | numerals; lra].
Qed.

(** Adding or subtracting the share [NEXT_DOUBLE] of a double gives the adjacent one. *)
Theorem next_double_is_adjacent : forall x, Holds Double x -> two (-900) <= x ->
  let nudge := fl (x * NEXT_DOUBLE) in
  fl (x + nudge) = double_above x /\ fl (x - nudge) = double_below x.
Proof.
  intros x Hx Hlarge nudge.
  assert (Hnudge : ROUNDOFF * x < nudge < 1.01 * ROUNDOFF * x).
  { destruct (rnd_between Double (x * NEXT_DOUBLE)); subst nudge; constants; lra. }
  assert (Valid_exp (FLT_exp (lowest Double) (precision Double))) by typeclasses eauto.
  split.
  - assert (Holds Double (double_above x)) by now apply generic_format_succ.
    destruct (gap_above x); [numerals; lra |].
    destruct (gap_above (double_above x)); [constants; lra |].
    apply Rle_antisym; [apply round_N_le_midp | apply round_N_ge_midp]; try easy;
      rewrite ?pred_succ by easy; set (above := double_above) in *; constants; lra.
  - destruct (gap_below x) as (Hp & ? & ?); [easy | numerals; lra |].
    destruct (gap_below _ Hp) as (_ & ? & ?); [constants; lra |].
    apply Rle_antisym; [apply round_N_le_midp | apply round_N_ge_midp]; try easy;
      rewrite ?succ_pred by easy; set (below := double_below) in *; constants; lra.
Qed.
