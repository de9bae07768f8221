(** * Step 4, for a search within a radius

    A search for the K nearest is checked by the same bounds if some coordinates are out of range. *)

From KNN.floats Require Export Filter.

Definition reach_of (m : metric) (axes : list nat) (r : R) : R :=
  reach (filter_margin (dim axes)) (floor_of m) (fl (r ^ power m)).

Definition sure_of (m : metric) (axes : list nat) (r : R) : R :=
  sure (filter_margin (dim axes)) (floor_of m) (fl (r ^ power m)).

(** [Placed.slack]: where anything was rounded, the radius grows with the query's size. *)
Definition widened (r size : R) : R := fl (r + fl (4 * ROUNDOFF * size)).

Lemma within_reach m axes x q r s : Few axes -> 0 <= r -> FilterScore m axes x q s ->
  AtMost (error_of axes) 6 (floor_of m) (score m axes (place x) (place q)) (r ^ power m) ->
  s <= reach_of m axes r.
Proof.
  intros Hdim Hr%(pow_le _ (power m)) (Hs & _ & _ & Hup)%filter_score_close Hplace; [| easy].
  pose proof (error_range _ Hdim) as He. pose proof (floor_of_large m).
  destruct (at_most_rnd _ He _ Hr) as [Hpower _]. pose proof (rnd_nonneg Double _ Hr).
  chain He Hup Hplace. chain He Hup Hpower. unfold reach_of. rewrite margin_is.
  apply (reach_covers _ He); [easy | numerals; lra .. | weaken He Hup].
Qed.

(** Every row within the radius scores within [reach], if it and the query lost no digits. *)
Theorem filter_keeps_within : forall m axes x q r s,
  Few axes -> Unrounded x -> Unrounded q -> 0 <= r -> FilterScore m axes x q s ->
  score m axes x q <= r ^ power m -> s <= reach_of m axes r.
Proof.
  intros * Hdim Hx Hq Hr Hs Hin. apply (within_reach _ _ x q); [easy .. |].
  pose proof (error_range _ Hdim) as He. pose proof (floor_of_large m). pose proof (pow_le _ (power m) Hr).
  eapply (at_most_weaken _ He 0.25 _ (floor_of m / 4)); [| numerals; lra ..].
  apply (at_most_one_rounding _ He); [easy |].
  pose proof (placing_adds_little m axes x q Hdim Hx Hq). constants. lra.
Qed.

Lemma widened_large axes q r size : Few axes -> Holds Double r -> 0 <= r ->
  Folds Double Sum (fun i => Rabs (place q i)) axes size -> r <= widened r size /\
  AtMost (error_of axes) 2.3 0
    (r + (dim axes * (2 * ROUNDOFF * r) + 7 / 2 * ROUNDOFF * sum (fun i => Rabs (place q i)) axes))
    (widened r size).
Proof.
  intros Hdim Hr Hpos Hsize. pose proof (dim_nonneg axes).
  assert (Hgrid : forall i, Multiple (-452) (Rabs (place q i)))
    by (intros; eapply multiple_abs, up_to_multiple, place_placed).
  assert (Hextra : Multiple (lowest Double) (4 * ROUNDOFF * size)).
  { replace (4 * ROUNDOFF) with (two (-51)) by (constants; lra).
    now apply (multiple_mult _ _ _ _ _ (multiple_two _) (folds_multiple _ _ _ _ _ _ Hgrid Hsize)). }
  apply folds_close in Hsize as (Hsum & Hsize & Hlow & _);
    [| auto with floats | intros i; now apply (multiple_finer _ _ _ (Hgrid i))].
  set (norm := sum _ axes) in *. clearbody norm.
  assert (0.99 * norm <= size) by (constants; nra).
  destruct (close_rnd _ _ Hextra) as (_ & Hnonneg & ? & _); [constants; lra |].
  destruct (close_rnd Double (r + fl (4 * ROUNDOFF * size))) as (_ & ? & ? & _); [auto with floats | lra |].
  assert (Hle : r <= widened r size) by (apply rnd_above; [easy | lra]). split; [easy |].
  apply (Rmult_le_compat_l (dim axes)) in Hle; [| easy].
  assert (0 <= dim axes * r) by nra. unfold AtMost, error_of, widened in *. constants. lra.
Qed.

(** Whatever was rounded, every row within the radius scores within the widened [reach]. *)
Theorem filter_keeps_rounded : forall m axes x q r size s,
  Few axes -> Holds Double r -> 0 <= r -> FilterScore m axes x q s ->
  Folds Double Sum (fun i => Rabs (place q i)) axes size ->
  score m axes x q <= r ^ power m -> s <= reach_of m axes (widened r size).
Proof.
  intros * Hdim Hr Hpos Hs [Hle Hwide]%(widened_large _ _ r) Hin; [| easy ..].
  apply (within_reach _ _ x q); [easy | lra | easy |].
  pose proof (error_range _ Hdim) as He. pose proof (floor_of_large m).
  set (w := widened r size) in *. assert (Hw : 0 <= w ^ power m) by (apply pow_le; lra).
  destruct (is_hamming m) as [-> | Hm].
  - pose proof (hamming_placed axes x q). eapply (at_most_weaken _ He 0 _ 0); [| numerals; lra ..].
    unfold AtMost. cbn [power pow] in *. lra.
  - pose proof (rounding_adds_little m axes x q r Hdim Hm Hpos Hin) as Hplace. cbv zeta in Hplace.
    set (far := r + _) in *. assert (Hfar : 0 <= far).
    { pose proof (total_nonneg Sum _ axes (fun i => Rabs_pos (place q i))).
      pose proof (Rmult_le_pos _ _ (dim_nonneg axes) Hpos). unfold far. constants. lra. }
    apply (at_most_one_rounding _ He) in Hplace; [| now apply pow_le]. clearbody far w.
    assert (Hpower : AtMost (error_of axes) 5 0 (far ^ power m) (w ^ power m)).
    { unfold AtMost in *. rewrite Rplus_0_r in *.
      eapply Rle_trans; [apply pow_incr; split; [easy | exact Hwide] |]. rewrite Rpow_mult_distr.
      apply Rmult_le_compat_r; [easy |]. clear - He. constants. destruct m; simpl; nra. }
    chain He Hplace Hpower. weaken He Hplace.
Qed.

(** A radius may be cut off at [LONGEST], since every row scores within the reach of that. *)
Theorem longest_keeps_all : forall m axes x q s,
  Few axes -> FilterScore m axes x q s -> s <= reach_of m axes LONGEST.
Proof.
  intros * Hdim Hs. apply (within_reach _ _ x q); [easy | apply bpow_ge_0 | easy |].
  pose proof (error_range _ Hdim) as He. pose proof (floor_of_large m).
  eapply (at_most_weaken _ He 0 _ 0); [| try apply pow_le; constants; lra ..].
  assert (Hle : score m axes (place x) (place q) <= dim axes * term m (two 451)).
  { apply total_le_const; auto with floats. intros i. apply term_le.
    rewrite (Rabs_pos_eq (two _)) by apply bpow_ge_0. auto using placed_gap_size with floats. }
  unfold AtMost. clear He. destruct m; cbn [term power pow] in *; constants;
    rewrite ?Rabs_pos_eq in Hle by lra; try destruct Req_EM_T; lra.
Qed.

(** A row that scores below [sure] is strictly within the radius. *)
Theorem sure_is_within : forall m axes x q r s,
  Few axes -> Unrounded x -> (m = Hamming -> InRange x) -> InRange q ->
  0 <= r <= CLAMP / 4 -> FilterScore m axes x q s ->
  s < sure_of m axes r -> score m axes x q < r ^ power m.
Proof.
  intros * Hdim Hx Hhamming Hq Hr (Hs & Hpos & Hdown & _)%filter_score_close Hsure; [| easy].
  apply Rnot_le_lt. intros Hfar. revert Hsure. apply Rle_not_lt.
  pose proof (error_range _ Hdim) as He. pose proof (floor_of_large m).
  pose proof (pow_le _ (power m) (proj1 Hr)) as Hpower. destruct (at_most_rnd _ He _ Hpower) as [_ Hup].
  assert (Hplace : AtMost (error_of axes) 0.25 (floor_of m / 4)
                     (r ^ power m) (score m axes (place x) (place q))).
  { apply (at_most_one_rounding _ He); [auto with floats |].
    destruct (is_hamming m) as [E | Hm].
    - rewrite score_in_range by auto. constants. lra.
    - now apply placing_takes_little. }
  chain He Hup Hplace. chain He Hup Hdown. unfold sure_of. rewrite margin_is.
  apply (sure_covers _ He); [auto with floats; numerals; lra .. | weaken He Hup].
Qed.

(** If [K] of the rows truly lie within [r], and the reach of [r] is at most [bound], then every
    neighbour and every tie scores within [bound]. The reach is the widened one, unless no row and
    no query lost digits. *)
Theorem checked_bound_keeps_nearest :
  forall m axes K Row (rows : list Row) (at_ : Row -> point) q (computed : Row -> R) listed r bound,
  Few axes -> Holds Double r -> 0 <= r ->
  (forall a, In a rows -> FilterScore m axes (at_ a) q (computed a)) ->
  (K <= length (filter listed rows))%nat ->
  (forall a, In a rows -> listed a = true -> score m axes (at_ a) q <= r ^ power m) ->
  (exists size, Folds Double Sum (fun i => Rabs (place q i)) axes size /\
                reach_of m axes (widened r size) <= bound) \/
  (Unrounded q /\ (forall a, In a rows -> Unrounded (at_ a)) /\ reach_of m axes r <= bound) ->
  let nearer a b := Rlt_bool (score m axes (at_ a) q) (score m axes (at_ b) q) in
  forall a, IsNeighbourOrTie nearer K rows a -> computed a <= bound.
Proof.
  (* One of those K rows is truly no nearer than [a], so [a] lies within [r] too. *)
  intros * Hdim Hr Hpos Hrows Hmany Hlisted Hcheck nearer a Ha.
  destruct (one_is_no_nearer _ _ _ _ _ Ha Hmany) as (y & Hy & Hin%(Hlisted y Hy) & Hfar).
  unfold nearer in Hfar. destruct Ha as [Ha _].
  destruct (Rlt_bool_spec (score m axes (at_ y) q) (score m axes (at_ a) q)); [easy |].
  destruct Hcheck as [(size & ? & Hbound) | (? & ? & Hbound)]; refine (Rle_trans _ _ _ _ Hbound).
  - apply (filter_keeps_rounded m axes (at_ a) q); auto. lra.
  - apply (filter_keeps_within m axes (at_ a) q); auto. lra.
Qed.
