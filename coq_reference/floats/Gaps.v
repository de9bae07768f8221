(** * The gap between two values that are each the sum of a pair of doubles *)

From KNN.floats Require Export DoubleDouble.

(** [exact/difference.py]: a gap, and the size to which its error is relative. *)
Definition pair_gap (xh xl yh yl : R) : R := fl (fl (xh - yh) + fl (xl - yl)).

Definition pair_size (xh xl yh yl : R) : R := fl (Rabs (fl (xh - yh)) + Rabs (fl (xl - yl))).

(** All that the later theorems need of a computed gap and its size. *)
Definition Measures (true_gap gap size : R) : Prop :=
  Holds Double gap /\ Holds Double size /\ Rabs gap <= size /\
  Rabs (gap - true_gap) <= 3 * ROUNDOFF * size.

Lemma rnd_abs_le F x y : Rabs x <= y -> Rabs (rnd F x) <= rnd F y.
Proof.
  intros ?%Rabs_le_inv. apply Rabs_le. rewrite <- rnd_opp. split; apply rnd_le; lra.
Qed.

(** A computed gap is no larger than its size, and is within 3 roundoffs of that size of the true
    gap. *)
Theorem gap_error : forall xh xl yh yl,
  Holds Double xh -> Holds Double xl -> Holds Double yh -> Holds Double yl ->
  Measures (xh + xl - (yh + yl)) (pair_gap xh xl yh yl) (pair_size xh xl yh yl).
Proof.
  intros * ? ? ? ?. unfold Measures, pair_gap, pair_size.
  assert (Ha := rnd_relative_to_result Double (xh - yh) ltac:(auto with floats)).
  assert (Hb := rnd_relative_to_result Double (xl - yl) ltac:(auto with floats)).
  set (a := fl (xh - yh)) in *. set (b := fl (xl - yl)) in *.
  assert (Holds Double a /\ Holds Double b) as [? ?] by (split; apply rnd_holds). clearbody a b.
  pose proof (Rabs_triang a b) as Htriangle. pose proof (Rabs_pos a). pose proof (Rabs_pos b).
  repeat split; auto with floats.
  - now apply rnd_abs_le.
  - assert (Hsum := rnd_relative Double (a + b) ltac:(auto with floats)).
    destruct (close_rnd Double (Rabs a + Rabs b)) as (_ & ? & ? & _); [auto with floats | lra |].
    apply Rabs_le_inv in Ha, Hb, Hsum. apply Rabs_le. constants. lra.
Qed.

(** ** Chebyshev: which gaps cannot be the widest *)

Lemma measures_within g gap size : Measures g gap size ->
  Rabs (gap - g) < fl (size * GAP_ERROR) + two (-1074) / 2.
Proof.
  intros (_ & _ & ? & ?). pose proof (Rabs_pos gap). destruct (Req_dec size 0) as [-> |].
  - rewrite Rmult_0_l, rnd_0. numerals. lra.
  - pose proof (rnd_error Double (size * GAP_ERROR)) as Herror%Rabs_le_inv. unfold GAP_ERROR in *.
    rewrite Rabs_pos_eq in Herror; constants; lra.
Qed.

(** If the upper end of one gap is below the lower end of another, it is truly the narrower. *)
Theorem narrower_axis_sound : forall g gap size g' gap' size',
  Measures g gap size -> Measures g' gap' size' ->
  fl (Rabs gap + fl (size * GAP_ERROR)) < fl (Rabs gap' - fl (size' * GAP_ERROR)) -> Rabs g < Rabs g'.
Proof.
  (* The two ends differ by at least the smallest double, which pays for both underflows. *)
  intros * H H' Hends%rounded_lt.
  pose proof (measures_within _ _ _ H). pose proof (measures_within _ _ _ H').
  destruct H as [? _], H' as [? _].
  destruct (near_bounds gap g _ (Rle_refl _)) as [_ ?], (near_bounds gap' g' _ (Rle_refl _)) as [_ ?].
  destruct (multiple_not_tiny (lowest Double)
    (Rabs gap' - fl (size' * GAP_ERROR) - (Rabs gap + fl (size * GAP_ERROR)))) as [? | Hstep];
    [auto 6 with floats | lra |].
  rewrite Rabs_pos_eq in Hstep; cbn [lowest] in *; lra.
Qed.
