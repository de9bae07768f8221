(** * Step 7 on wide rows: sums of squares that are added onto an anchor *)

From Flocq Require Import Sterbenz Plus_error.
From KNN.floats Require Export DoubleDouble.

(** ** [_squares] of [exact/estimate.py], with each rounding written out *)

Definition add_square (x q : point) (so_far : R * R) (i : nat) : R * R :=
  let (high, low) := so_far in
  let (gap, rest) := two_sum (x i) (- q i) in
  let raised := fl (gap * gap + high) in
  let lost := fl (gap * gap + fl (high - raised)) in
  (raised, fl (low + fl (fl (gap + gap) * rest + lost))).

(** One lane of a vector sums at most [most] of the axes. Lanes are then added in pairs, to a
    depth of 3 for the eight of them. *)
Inductive Lanes (anchor most : R) (x q : point) : nat -> list nat -> R -> R -> Prop :=
| OneLane axes high low : dim axes <= most ->
    fold_left (add_square x q) axes (anchor, 0) = (high, low) ->
    Lanes anchor most x q 0 axes (fl (high - anchor)) low
| TwoHalves depth a b high low high' low' :
    Lanes anchor most x q depth a high low -> Lanes anchor most x q depth b high' low' ->
    Lanes anchor most x q (S depth) (a ++ b) (fl (high + high')) (fl (low + low')).

Lemma fl_near y bound : Multiple (-904) y -> - bound <= y <= bound ->
  - (ROUNDOFF * bound) <= fl y - y <= ROUNDOFF * bound.
Proof.
  intros G H%Rabs_le. apply Rabs_le_inv.
  pose proof (rnd_relative Double y (multiple_finer _ (-1074) _ G ltac:(easy))). constants. lra.
Qed.

(** The doubles from the anchor up lie on a grid, whose points up to the anchor are doubles too. *)
Lemma anchor_grid A : Holds Double A -> 0 <= A -> exists e,
  (forall y, Holds Double y -> A <= y <= 2 * A -> Multiple e y) /\
  (forall y, Multiple e y -> 0 <= y <= A -> Holds Double y).
Proof.
  intros HA [Hpos | <-].
  2: { exists 0%Z. split; intros y ? ?; replace y with 0 by lra; auto with floats. }
  exists (cexp radix2 (FLT_exp (-1074) 53) A). split.
  - intros y Hy [? _]. apply (ex_shift _ _ _ _ Hy), FLT_exp_monotone, mag_le; easy.
  - intros y [n ->] [Hlow Hhigh]. apply (generic_format_F2R radix2 _ n). intros Hn.
    apply FLT_exp_monotone, mag_le; [| easy]. destruct Hlow as [| E]; [easy |].
    now destruct Hn; apply (eq_0_F2R radix2 n _ (eq_sym E)).
Qed.

Section Anchor.
  Variables (A : R) (x q : point).
  Hypotheses (HA : Holds Double A) (GA : Multiple (-904) A) (Hpos : 0 <= A).
  Hypotheses (Hx : Placed x) (Hq : Placed q).
  Notation u := ROUNDOFF.

  (** [low] is at most [L] in size, and [high + low] is within [E] of [s]. *)
  Definition Tracks (s high low L E : R) : Prop :=
    Multiple (-904) low /\ Holds Double low /\ - L <= low <= L /\ - E <= s - (high + low) <= E.

  Lemma one_square i s high low L E : let g := x i - q i in
    Holds Double high -> Multiple (-904) high -> A <= high -> Tracks s (high - A) low L E ->
    0 <= s -> s + g * g <= 0.51 * A -> L <= 0.001 * A -> E <= 0.001 * A ->
    let (high, low) := add_square x q (high, low) i in
    Holds Double high /\ Multiple (-904) high /\ A <= high /\
    Tracks (g * g + s) (high - A) low (L + 3 * u * A) (E + u * L + 8 * u * u * A).
  Proof.
    intros g Hhigh Ghigh Habove (Glow & _ & HL & HE) Hs Hroom HLA HEA. unfold add_square.
    rewrite two_sum_exact by (apply Hx || apply holds_opp, Hq). fold (x i - q i). fold g.
    assert (G : Multiple (-452) g) by now apply placed_gap.
    pose proof (lost_small g (multiple_finer _ (-1074) _ G ltac:(easy))) as Hrest.
    assert (Eg : g = fl g + lost g) by (unfold lost; ring).
    rewrite (rnd_exact _ (fl g + fl g)) by apply holds_doubled, rnd_holds.
    assert (Gsquare : Multiple (-904) (fl g * fl g)) by (apply (multiple_mult (-452) (-452)); auto with floats zarith).
    assert (Gcross : Multiple (-904) ((fl g + fl g) * lost g)) by (apply (multiple_mult (-452) (-452)); auto with floats zarith).
    set (gap := fl g) in *. set (rest := lost g) in *. clearbody gap rest g. subst g.
    assert (Hcross : Rabs (gap * rest) <= 1.01 * u * (gap * gap)).
    { rewrite Rabs_mult, <- (abs_square gap). pose proof (Rabs_pos gap). clear - H Hrest. constants. nra. }
    assert (Htiny : rest * rest <= 1.03 * u * u * (gap * gap)).
    { rewrite <- (abs_square gap), <- (abs_square rest). pose proof (Rabs_pos rest). clear - H Hrest. constants. nra. }
    apply Rabs_le_inv in Hcross. pose proof (square_nonneg gap). pose proof (square_nonneg rest). clear Hrest.
    pose proof (fl_near (gap * gap + high) (1.6 * A) ltac:(auto with floats) ltac:(constants; lra)) as Eraised.
    assert (high <= fl (gap * gap + high)) by (apply rnd_above; [easy | lra]).
    assert (Graised : Multiple (-904) (fl (gap * gap + high))) by auto with floats.
    pose proof (rnd_holds Double (gap * gap + high)) as Hraised.
    set (raised := fl (gap * gap + high)) in *. clearbody raised.
    rewrite (rnd_exact _ (high - raised)) by (apply sterbenz; try typeclasses eauto; try easy; constants; lra).
    pose proof (fl_near (gap * gap + (high - raised)) (1.6 * u * A) ltac:(auto with floats) ltac:(lra)) as Elost.
    assert (Glost : Multiple (-904) (fl (gap * gap + (high - raised)))) by auto with floats.
    set (lost := fl (gap * gap + _)) in *. clearbody lost.
    pose proof (fl_near ((gap + gap) * rest + lost) (2.7 * u * A) ltac:(auto with floats) ltac:(constants; lra)) as Eterm.
    assert (Gterm : Multiple (-904) (fl ((gap + gap) * rest + lost))) by auto with floats.
    set (term := fl (_ * rest + lost)) in *. clearbody term.
    pose proof (fl_near (low + term) (L + 2.8 * u * A) ltac:(auto with floats) ltac:(constants; lra)) as Elow.
    repeat split; auto with floats; constants; lra.
  Qed.

  Definition low_bound (n : R) := 3 * n * u * A.
  Definition lane_error (n : R) := (1.5 * n * n + 6.5 * n) * u * u * A.

  Lemma bounds_are_small n : 0 <= n <= two 21 ->
    0 <= low_bound n <= 0.000001 * A /\ 0 <= lane_error n <= 0.000001 * A.
  Proof.
    intros Hn. assert (0 <= n * A <= two 21 * A) as H by nra.
    assert (0 <= n * (n * A) <= two 21 * (n * A)) by (clear - Hn H; nra).
    unfold low_bound, lane_error. constants. lra.
  Qed.

  Lemma one_lane axes : dim axes <= two 21 -> score Euclidean axes x q <= 0.51 * A ->
    let (high, low) := fold_left (add_square x q) axes (A, 0) in
    Holds Double high /\ Multiple (-904) high /\ A <= high /\
    Tracks (score Euclidean axes x q) (high - A) low (low_bound (dim axes)) (lane_error (dim axes)).
  Proof.
    induction axes as [| i axes IH] using rev_ind.
    { intros _ _. unfold low_bound, lane_error. cbn. repeat split; auto with floats; lra. }
    rewrite fold_left_app, score_snoc, dim_app, dim_cons, dim_nil. cbn [fold_left join fold_of term].
    intros Hdim Hroom. pose proof (square_nonneg (x i - q i)). pose proof (dim_nonneg axes).
    destruct (fold_left _ axes _) as [high low], IH as (? & ? & ? & IH); [lra .. |].
    destruct (bounds_are_small (dim axes)); [lra |].
    apply (one_square i) in IH; auto with floats; [| lra ..].
    destruct add_square as [high' low'], IH as (? & ? & ? & ? & ? & ? & ?).
    unfold low_bound, lane_error in *. repeat split; (easy || lra).
  Qed.

  Fixpoint low_at (most : R) (depth : nat) : R :=
    match depth with O => low_bound most | S d => 2.001 * low_at most d end.

  Fixpoint error_at (most : R) (depth : nat) : R :=
    match depth with O => lane_error most | S d => 2 * error_at most d + 2 * u * low_at most d end.

  Lemma small_at most depth : 0 <= most <= two 21 -> (depth <= 3)%nat ->
    0 <= low_at most depth <= 0.001 * A /\ 0 <= error_at most depth <= 0.001 * A.
  Proof.
    intros H%bounds_are_small ?. do 4 (destruct depth as [| depth]; [simpl; constants; lra |]). lia.
  Qed.

  (** The high parts lie on the anchor's grid, so they are added with no rounding. *)
  Lemma all_lanes most depth axes high low : 0 <= most <= two 21 -> (depth <= 3)%nat ->
    score Euclidean axes x q <= 0.51 * A -> Lanes A most x q depth axes high low ->
    Holds Double high /\ Tracks (score Euclidean axes x q) high low (low_at most depth) (error_at most depth).
  Proof.
    intros Hmost Hdepth Hroom H. destruct (anchor_grid A HA Hpos) as (e & Hon & Hholds).
    enough (Multiple e high /\ 0 <= high /\ Holds Double high /\
            Tracks (score Euclidean axes x q) high low (low_at most depth) (error_at most depth)) by tauto.
    induction H as [axes high low Hdim E | depth a b high low high' low' _ IHa _ IHb].
    - pose proof (one_lane axes ltac:(lra) Hroom) as H. rewrite E in H.
      destruct H as (? & _ & ? & ? & ? & ? & ?). pose proof (dim_nonneg axes) as Hn.
      destruct (bounds_are_small most Hmost).
      assert (0 <= dim axes * A <= most * A) as HnA by (clear - Hn Hdim Hpos; nra).
      assert (dim axes * (dim axes * A) <= most * (most * A)) by (clear - Hn Hdim HnA; nra).
      assert (low_bound (dim axes) <= low_bound most /\ lane_error (dim axes) <= lane_error most)
        by (unfold low_bound, lane_error; constants; lra).
      assert (Multiple e (high - A)) by (apply multiple_minus; apply Hon; (easy || lra)).
      assert (Holds Double (high - A)) by (apply Hholds; [easy | lra]).
      rewrite rnd_exact by easy. simpl. repeat split; (easy || lra).
    - assert (Eapp : score Euclidean (a ++ b) x q = score Euclidean a x q + score Euclidean b x q)
        by (apply (total_app Sum); auto with floats).
      rewrite Eapp in *. pose proof (score_nonneg Euclidean a x q). pose proof (score_nonneg Euclidean b x q).
      destruct IHa as (? & ? & _ & ? & _ & ? & ?), IHb as (? & ? & _ & ? & _ & ? & ?); try (lia || lra).
      destruct (small_at most depth Hmost); [lia |].
      assert (Holds Double (high + high')) by (apply Hholds; [auto with floats | lra]).
      pose proof (fl_near (low + low') (2 * low_at most depth) ltac:(auto with floats) ltac:(lra)).
      rewrite (rnd_exact _ (high + high')) by easy. cbn [low_at error_at].
      repeat split; auto with floats; constants; lra.
  Qed.
End Anchor.

(** With twice the filter's score for an anchor, the true score is within three quarters of
    [error_bound] of [high + low], just as for a double-double. *)
Theorem anchored_sound : forall axes by_lane x q s high low,
  32 <= dim axes -> Few axes -> Placed x -> Placed q -> Computes Double Euclidean axes x q s ->
  Permutation axes by_lane -> Lanes (s + s) (dim axes / 8 + 1) x q 3 by_lane high low ->
  Estimates (score Euclidean axes x q) (two_sum high low, fl ((s + s) * anchored_error (dim axes))).
Proof.
  intros * Hwide Hdim Hx Hq Hs Hperm H. pose proof (folds_holds _ _ _ _ _ Hs) as Hholds%holds_doubled.
  assert (G : Multiple (-904) s).
  { eapply folds_multiple; [| exact Hs]. intros i. now apply term_multiple, multiple_rnd, placed_gap. }
  apply placed_close, close_weaken with (f := two (-30)) in Hs as (_ & Hpos & Hnear & _); [| constants; lra | easy ..].
  assert (E : score Euclidean axes x q = score Euclidean by_lane x q) by now apply total_perm.
  rewrite E in *. apply all_lanes in H as (? & _ & ? & _ & H); auto with floats; [| constants; lra ..].
  rewrite two_sum_exact by easy. unfold Estimates.
  replace (fl (high + low) + lost (high + low)) with (high + low) by (unfold lost; ring).
  repeat split; auto with floats. set (d := dim axes) in *. clearbody d.
  assert (32 * s <= d * s) as Hds by (clear - Hwide Hpos; nra).
  assert (32 * (d * s) <= d * (d * s)) by (clear - Hwide Hds Hpos; nra).
  destruct (rnd_between Double ((s + s) * anchored_error d)) as [Hlow _]; [unfold anchored_error; numerals; lra |].
  assert (0 <= fl ((s + s) * anchored_error d)) by (apply rnd_nonneg; unfold anchored_error; numerals; lra).
  apply Rabs_le. cbn [error_at low_at] in H. set (bound := fl (_ * _)) in *. clearbody bound.
  unfold anchored_error, lane_error, low_bound in *.
  destruct (multiple_not_tiny _ _ G) as [-> | Hsize]; [| rewrite Rabs_pos_eq in Hsize by easy]; constants; lra.
Qed.
