(** * Step 4: the filter keeps every row that matters *)

From KNN.floats Require Export FilterThenRank Placement Margins.
Open Scope R_scope.

(** [s] is a score that the filter may compute for the row [x] and the query [q]. *)
Definition FilterScore (m : metric) (axes : list nat) (x q : point) (s : R) : Prop :=
  Computes Double m axes (place x) (place q) s.

(** A quarter of what [filter_margin] adds to 1. *)
Definition error_of (axes : list nat) : R := (dim axes + 4) * ROUNDOFF.

Lemma margin_is axes : filter_margin (dim axes) = 1 + 4 * error_of axes.
Proof. unfold filter_margin, error_of. ring. Qed.

Lemma error_range axes : Few axes -> 4 * ROUNDOFF <= error_of axes <= two (-24).
Proof. pose proof (dim_nonneg axes). unfold error_of. constants. lra. Qed.

Lemma filter_score_close m axes x q s : Few axes -> FilterScore m axes x q s ->
  let placed := score m axes (place x) (place q) in
  Holds Double s /\ 0 <= s /\
  AtMost (error_of axes) 1.01 0 placed s /\ AtMost (error_of axes) 1.01 0 s placed.
Proof.
  intros Hdim H. split; [apply (folds_holds _ _ _ _ _ H) |].
  apply placed_close in H; auto with floats. split; [apply H |].
  apply (at_most_close _ (error_range _ Hdim) _ _ _ H). unfold error_of. constants. lra.
Qed.

(** If a row is no farther than one in range, it is within the bound that the other one sets. *)
Lemma no_farther_is_kept m axes x y q s t kth : Few axes ->
  Unrounded x -> InRange y -> InRange q -> FilterScore m axes x q s -> FilterScore m axes y q t ->
  score m axes x q <= score m axes y q -> t <= kth ->
  s <= nearest_bound (filter_margin (dim axes)) (floor_of m) kth.
Proof.
  intros Hdim Hx Hy Hq (Hs & _ & _ & Hup)%filter_score_close (_ & Ht & Hdown & _)%filter_score_close
    Hnearer Hkth; [| easy ..].
  pose proof (error_range _ Hdim) as He. pose proof (floor_of_large m).
  pose proof (placing_adds_little m axes x q Hdim Hx (in_range_unrounded _ Hq)) as Hplace.
  apply (at_most_one_rounding _ He) in Hplace; [| auto with floats].
  assert (Htrue : AtMost (error_of axes) 1.01 0 (score m axes x q) kth).
  { rewrite score_in_range in Hdown by easy. unfold AtMost in *. clear Hup Hplace. constants. nra. }
  chain He Hup Hplace. chain He Hup Htrue. rewrite margin_is.
  apply (nearest_bound_covers _ He); [easy | numerals; lra .. | weaken He Hup].
Qed.

(** Once [K] rows in range have scored [kth] or less, every true neighbour and every tie scores
    within the rounded bound [margin * kth + floor], even one that is too large or too small. *)
Theorem filter_keeps_nearest :
  forall m axes K Row (rows : list Row) (at_ : Row -> point) q (computed : Row -> R) kth,
  Few axes -> InRange q ->
  (forall r, In r rows -> Unrounded (at_ r) /\ FilterScore m axes (at_ r) q (computed r)) ->
  (K <= length (filter (fun r => Rle_bool (computed r) kth) rows))%nat ->
  (forall r, In r rows -> computed r <= kth -> InRange (at_ r)) ->
  let nearer a b := Rlt_bool (score m axes (at_ a) q) (score m axes (at_ b) q) in
  forall r, IsNeighbourOrTie nearer K rows r ->
  computed r <= nearest_bound (filter_margin (dim axes)) (floor_of m) kth.
Proof.
  (* One of those K rows is truly no nearer than [r]. The margin covers the errors of both scores. *)
  intros * Hdim Hq Hrows Hmany Hbest nearer r Hr.
  destruct (one_is_no_nearer _ _ _ _ _ Hr Hmany) as (y & Hy & Hkth & Hfar). unfold nearer in Hfar.
  destruct (Rle_bool_spec (computed y) kth); [| easy].
  destruct (Rlt_bool_spec (score m axes (at_ y) q) (score m axes (at_ r) q)); [easy |].
  destruct (Hrows r (proj1 Hr)), (Hrows y Hy).
  apply (no_farther_is_kept m axes (at_ r) (at_ y) q _ (computed y)); auto.
Qed.

(** Steps 4 and 6 together: for any [D] that orders the rows as their true scores do, ranking the
    rows within the filter's bound gives the same [nearest_rows] and determined outcomes. *)
Theorem filtered_search_exact :
  forall m axes D K rows query (at_ : row -> point) q (computed : row -> R) kth,
  (0 < K)%nat -> Few axes -> InRange q ->
  (forall a b, In a rows -> In b rows ->
     score m axes (at_ a) q < score m axes (at_ b) q -> (D query (fst a) < D query (fst b))%nat) ->
  (forall r, In r rows -> Unrounded (at_ r) /\ FilterScore m axes (at_ r) q (computed r)) ->
  (K <= length (filter (fun r => Rle_bool (computed r) kth) rows))%nat ->
  (forall r, In r rows -> computed r <= kth -> InRange (at_ r)) ->
  let bound := nearest_bound (filter_margin (dim axes)) (floor_of m) kth in
  let kept := filter (fun r => Rle_bool (computed r) bound) rows in
  nearest_rows D K kept query = nearest_rows D K rows query /\
  forall outcome, is_determined D K kept query outcome = is_determined D K rows query outcome.
Proof.
  intros * HK Hdim Hq Horder Hrows Hmany Hbest. apply filter_then_rank; [easy |].
  intros r [Hr Hfew]. apply Rle_bool_true, (filter_keeps_nearest m axes K _ rows at_ q); try easy.
  split; [easy |]. eapply Nat.le_lt_trans; [| exact Hfew]. apply filter_length_mono. intros y Hy.
  case Rlt_bool_spec; [| easy]. intros ? _. now apply Nat.ltb_lt, Horder.
Qed.
