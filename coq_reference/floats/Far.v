(** * The filter for a query far outside the rows' bounding box *)

From KNN.floats Require Export Margins Placement.

(** [edge] is the point of the box nearest to [q], so on each axis it lies between [x] and [q]. *)
Definition Between (x edge q : point) : Prop :=
  forall i, x i <= edge i <= q i \/ q i <= edge i <= x i.

(** From a query beyond the edge, every row's Manhattan score is its score from the edge plus the
    same number. So the ordinary filter can search from the edge. *)
Theorem far_manhattan_shifts : forall axes x edge q, Between x edge q ->
  score Manhattan axes x q = score Manhattan axes x edge + score Manhattan axes edge q.
Proof.
  intros * H. unfold score. cbn [fold_of term]. rewrite <- sum_add. apply total_ext.
  intros i. destruct (H i); by_cases.
Qed.

(** [search/far_filter.py]: one axis's share of the score, before its last rounding. *)
Definition excess_term (weight x edge q : R) : R :=
  let gap := Rabs (fl (x - edge)) in
  gap * fl (fl (weight * gap) + fl (Rabs (fl (q - edge)) * (2 * weight))).

Definition true_excess (weight x edge q : R) : R :=
  Rabs (x - edge) * (weight * Rabs (x - edge) + Rabs (q - edge) * (2 * weight)).

Lemma excess_term_close e x edge q : (-600 <= e)%Z ->
  Multiple (-452) (x - edge) -> Multiple (-452) (q - edge) ->
  Close (4 * ROUNDOFF) (true_excess (two e) x edge q) (excess_term (two e) x edge q).
Proof.
  intros He Gx Gq. unfold excess_term, true_excess. pose proof (bpow_gt_0 radix2 e) as Hw.
  pose proof (close_rnd_abs Double _ (multiple_finer _ (-1074) _ Gx ltac:(easy))) as Hgap.
  pose proof (close_rnd_abs Double _ (multiple_finer _ (-1074) _ Gq ltac:(easy))) as Hout.
  assert (Hu : 0 <= roundoff Double) by (numerals; lra).
  apply close_weaken with (roundoff Double + (0 + roundoff Double + roundoff Double + roundoff Double));
    [| constants; lra].
  apply close_mult; [easy | | lra ..]. apply close_then_rnd; [| lra | auto with floats].
  apply (close_join Sum); (apply close_then_rnd; [| lra |]).
  - apply close_mult; [apply close_refl | easy | |]; lra.
  - apply (multiple_mult e (-452)); [apply multiple_two | auto with floats | simpl; lia].
  - rewrite Rplus_comm. apply close_mult; [easy | apply close_refl | |]; lra.
  - replace (2 * two e) with (two e + two e) by ring.
    apply (multiple_mult (-452) e); [| | unfold lowest; lia]; auto using multiple_two with floats.
Qed.

(** A far query's computed score stands for the row's true score, less the edge's, times the weight.
    So [approximate_scores_suffice] holds of it. *)
Theorem far_score_approximates : forall e axes x edge q s,
  Few axes -> (-600 <= e)%Z -> Placed x -> Placed edge -> (forall i, Multiple (-452) (q i)) ->
  Between x edge q ->
  Folds Double Sum (fun i => fl (excess_term (two e) (x i) (edge i) (q i))) axes s ->
  Approximates UNIT_MARGIN (filter_floor 2) s
    (two e * (score Euclidean axes x q - score Euclidean axes edge q)).
Proof.
  (* No term is negative, so each rounding is relative to the whole, but for a product's underflow. *)
  intros * Hdim He Hx Hedge Hq Hbetween H.
  set (t := fun i => true_excess (two e) (x i) (edge i) (q i)).
  set (c := fun i => fl (excess_term (two e) (x i) (edge i) (q i))) in *.
  assert (Hclose : forall i, Close (4 * ROUNDOFF) (t i) (excess_term (two e) (x i) (edge i) (q i))).
  { intros i. apply excess_term_close; [easy | now apply placed_gap |].
    apply multiple_minus; [easy | apply (up_to_multiple _ _ _ Hedge)]. }
  replace (two e * _) with (sum t axes).
  2: { unfold score. cbn [fold_of term]. clear - Hbetween. induction axes as [| i axes IH]; simpl; [lra |].
       rewrite IH. unfold t, true_excess.
       destruct (Hbetween i); [rewrite (Rabs_left1 (x i - _)), Rabs_pos_eq | rewrite (Rabs_left1 (q i - _)), Rabs_pos_eq]; lra. }
  assert (Hup : forall i, In i axes -> c i <= (1 + 6 * ROUNDOFF) * t i + two (-1074)).
  { intros i _. destruct (Hclose i) as (? & Hpos & ? & ?). destruct (rnd_between Double _ Hpos).
    unfold c. constants. lra. }
  assert (Hdown : forall i, In i axes -> t i <= (1 + 6 * ROUNDOFF) * c i + two (-1073)).
  { intros i _. destruct (Hclose i) as (? & Hpos & ? & ?). destruct (rnd_between Double _ Hpos).
    unfold c. constants. lra. }
  sum_up Hup axes. sum_up Hdown axes.
  assert (0 <= sum t axes) by (apply total_nonneg; intros i; apply (Hclose i)).
  pose proof (folds_holds _ _ _ _ _ H). pose proof (dim_nonneg axes).
  apply folds_close in H; [| intros i; apply rnd_nonneg, (Hclose i) | unfold c; auto with floats].
  apply close_weaken with (f := two (-32)) in H as (? & ? & ? & ?); [| constants; lra].
  unfold Approximates, AtMost. clearbody t c. clear Hclose. constants. repeat split; (easy || lra).
Qed.
