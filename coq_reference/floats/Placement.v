(** * The coordinates that the filters get for a row that is out of range *)

From KNN.floats Require Export Scores.

Definition clamp (limit x : R) : R := Rmin (Rmax x (- limit)) limit.

(** [Scaling.place]: clamp each true coordinate, round it, and set it to 0 if it is tiny. *)
Definition place (x : point) : point := fun i =>
  let near := fl (clamp CLAMP (x i)) in if Rlt_dec (Rabs near) TINY then 0 else near.

(** The row lost no digits, though it may be too large or too small. *)
Definition Unrounded (x : point) : Prop :=
  forall i, place x i = 0 \/ Holds Double (clamp CLAMP (x i)).

Definition power (m : metric) : nat := match m with Euclidean => 2 | _ => 1 end.

Definition floor_of (m : metric) : R := filter_floor (Z.of_nat (power m)).

Lemma floor_of_large m : two (-700) <= floor_of m.
Proof. apply bpow_le. now destruct m. Qed.

Lemma clamp_cases limit x : 0 <= limit ->
  (x <= - limit /\ clamp limit x = - limit) \/ (- limit <= x <= limit /\ clamp limit x = x) \/
  (limit <= x /\ clamp limit x = limit).
Proof. intros. unfold clamp, Rmax. destruct Rle_dec; by_cases. Qed.

Lemma clamp_size limit x : 0 <= limit -> Rabs (clamp limit x) <= limit.
Proof. intros. apply Rabs_le. unfold clamp. by_cases. Qed.

Lemma clamp_small limit x : Rabs x <= limit -> clamp limit x = x.
Proof. intros ?%Rabs_le_inv. unfold clamp. by_cases. Qed.

Lemma clamp_shortens limit x y : Rabs (clamp limit x - clamp limit y) <= Rabs (x - y).
Proof.
  pose proof (abs_bounds (x - y)). apply Rabs_le. unfold clamp, Rmax.
  do 2 destruct Rle_dec; unfold Rmin; repeat destruct Rle_dec; lra.
Qed.

Lemma place_placed x : Placed (place x).
Proof.
  intros i. unfold place. destruct Rlt_dec; split; auto with floats. right. split; [lra |].
  apply rnd_abs_below; [now apply holds_two | apply clamp_size, bpow_ge_0].
Qed.

#[export] Hint Resolve place_placed : floats.

Lemma place_in_range x i : InRange x -> place x i = x i.
Proof.
  intros H%in_range_placed. unfold place.
  rewrite clamp_small, rnd_exact by (apply H || apply (up_to_size _ _ _ H), bpow_ge_0).
  destruct Rlt_dec, (H i) as [_ [? | ?]]; lra.
Qed.

Lemma in_range_unrounded x : InRange x -> Unrounded x.
Proof.
  intros H%in_range_placed i. right. rewrite clamp_small; [apply H |].
  apply (up_to_size _ _ _ H), bpow_ge_0.
Qed.

Lemma rounds_to_tiny x : Rabs (fl x) < TINY -> Rabs x <= TINY.
Proof.
  intros H. destruct (Rle_dec (Rabs x) TINY); [easy |].
  unfold rnd in H. rewrite <- round_NE_abs in H by typeclasses eauto.
  enough (TINY <= fl (Rabs x)) by (unfold rnd in *; lra). apply rnd_above; [now apply holds_two | lra].
Qed.

Lemma place_error x i :
  Rabs (place x i - clamp CLAMP (x i)) <= 3 / 2 * ROUNDOFF * Rabs (place x i) + TINY.
Proof.
  unfold place. set (y := clamp CLAMP (x i)). destruct Rlt_dec as [?%rounds_to_tiny |].
  - constants. by_cases.
  - pose proof (rnd_error Double y). constants. by_cases.
Qed.

Lemma place_error_unrounded x i : Unrounded x -> Rabs (place x i - clamp CLAMP (x i)) <= TINY.
Proof.
  intros H. pose proof (place_error x i) as Herror. destruct (H i) as [E | E].
  - rewrite E, Rabs_R0 in *. lra.
  - unfold place. rewrite rnd_exact by easy. generalize (clamp CLAMP (x i)). clear. intros y.
    destruct Rlt_dec; constants; by_cases.
Qed.

(** ** What placing does to a score *)

(** The floor covers gaps that are a little wider: (a + δ)² ≤ (1 + u) a² + (1 + 1/u) δ². *)
Lemma floor_covers_tiny m axes f g : m <> Hamming -> Few axes ->
  (forall i, In i axes -> Rabs (f i) <= Rabs (g i) + 3 * TINY) ->
  total (fold_of m) (fun i => term m (f i)) axes <=
  (1 + ROUNDOFF) * total (fold_of m) (fun i => term m (g i)) axes + floor_of m / 4.
Proof.
  intros Hm Hdim H. pose proof (floor_of_large m) as Hfloor.
  eapply Rle_trans; [apply (total_le_scaled _ (1 + ROUNDOFF) _ (fun i => term m (g i))
                                              (fun _ => floor_of m * two (-23))) |].
  - constants. lra.
  - intros _. constants. lra.
  - intros i Hi%H. clear H Hfloor. pose proof (Rabs_pos (f i)). pose proof (Rabs_pos (g i)).
    destruct m; [| | | easy]; unfold floor_of; simpl term; simpl Z.of_nat; [| constants; lra ..].
    rewrite <- (abs_square (f i)), <- (abs_square (g i)).
    apply Rle_trans with ((Rabs (g i) + 3 * TINY) * (Rabs (g i) + 3 * TINY)); [nra |].
    pose proof (square_nonneg (ROUNDOFF * Rabs (g i) - 3 * TINY)). constants. lra.
  - rewrite sum_const. apply Rplus_le_compat_l. clear H. constants. nra.
Qed.

(** Equal coordinates are placed alike, so a count can only fall. *)
Lemma hamming_falls (f : nat -> R -> R) axes (x q : point) :
  score Hamming axes (fun i => f i (x i)) (fun i => f i (q i)) <= score Hamming axes x q.
Proof.
  apply total_le. intros i _. simpl. destruct (Req_EM_T (x i - q i) 0) as [->%Rminus_diag_uniq |];
    destruct Req_EM_T; lra.
Qed.

Lemma hamming_placed axes x q : score Hamming axes (place x) (place q) <= score Hamming axes x q.
Proof. apply (hamming_falls (fun i a => place (fun _ => a) i)). Qed.

Lemma placing_adds_little m axes x q : Few axes -> Unrounded x -> Unrounded q ->
  score m axes (place x) (place q) <= (1 + ROUNDOFF) * score m axes x q + floor_of m / 4.
Proof.
  intros Hdim Hx Hq. destruct (is_hamming m) as [-> | Hm].
  - pose proof (hamming_placed axes x q). pose proof (score_nonneg Hamming axes x q).
    pose proof (floor_of_large Hamming). constants. lra.
  - apply floor_covers_tiny; [easy .. |]. intros i _.
    pose proof (place_error_unrounded x i Hx) as ?%Rabs_le_inv.
    pose proof (place_error_unrounded q i Hq) as ?%Rabs_le_inv.
    pose proof (clamp_shortens CLAMP (x i) (q i)) as ?%Rabs_le_inv. apply Rabs_le. lra.
Qed.

Lemma score_ext m axes x x' q q' : (forall i, x i = x' i) -> (forall i, q i = q' i) ->
  score m axes x q = score m axes x' q'.
Proof. intros Hx Hq. apply total_ext. intros i. now rewrite Hx, Hq. Qed.

Lemma score_in_range m axes x q : InRange x -> InRange q ->
  score m axes (place x) (place q) = score m axes x q.
Proof. auto using score_ext, place_in_range. Qed.

(** A row that was clamped is still far from a query in range. Any other has hardly moved. *)
Lemma placing_takes_little m axes x q r : Few axes -> m <> Hamming ->
  Unrounded x -> InRange q -> 0 <= r <= CLAMP / 4 -> r ^ power m <= score m axes x q ->
  r ^ power m <= (1 + ROUNDOFF) * score m axes (place x) (place q) + floor_of m / 4.
Proof.
  intros Hdim Hm Hx Hq Hr Hfar.
  destruct (Classical_Prop.classic (exists i, In i axes /\ CLAMP < Rabs (x i)))
    as [(i & Hi & Hhuge) | Hnone].
  - assert (r ^ power m <= score m axes (place x) (place q)).
    { eapply Rle_trans; [| apply (term_le_total _ _ _ i); auto with floats].
      apply Rle_trans with (term m r); [destruct m; simpl; easy || by_cases | apply term_le].
      rewrite (place_in_range q) by easy.
      pose proof (place_error_unrounded x i Hx) as ?%Rabs_le_inv.
      pose proof (up_to_size _ _ i Hq (bpow_ge_0 _ _)) as ?%Rabs_le_inv.
      assert (clamp CLAMP (x i) = CLAMP \/ clamp CLAMP (x i) = - CLAMP)
        by (clear - Hhuge Hr; unfold clamp; by_cases).
      pose proof (abs_bounds (place x i - q i)). rewrite (Rabs_pos_eq r) by easy. constants. lra. }
    pose proof (score_nonneg m axes (place x) (place q)). pose proof (floor_of_large m).
    constants. lra.
  - apply (Rle_trans _ _ _ Hfar), floor_covers_tiny; [easy .. |]. intros i Hi.
    pose proof (place_error_unrounded x i Hx) as Herror.
    rewrite clamp_small in Herror by (apply Rnot_lt_le; eauto).
    rewrite (place_in_range q) by easy. clear - Herror. by_cases.
Qed.

(** ** Rows that were rounded *)

Lemma gap_le_length m axes g r i : m <> Hamming -> 0 <= r -> In i axes ->
  total (fold_of m) (fun i => term m (g i)) axes <= r ^ power m -> Rabs (g i) <= r.
Proof.
  intros Hm Hr Hi H. apply (Rle_trans _ _ _ (term_le_total _ _ _ i (fun _ => term_nonneg _ _) Hi)) in H.
  destruct m; simpl in H; try easy; try lra. rewrite <- abs_square in H. nra.
Qed.

(** Widening each gap adds to a length at most the sum of the widenings. *)
Lemma widened_gaps m axes g h r : m <> Hamming -> 0 <= r -> (forall i, 0 <= h i) ->
  total (fold_of m) (fun i => term m (g i)) axes <= r ^ power m ->
  total (fold_of m) (fun i => term m (Rabs (g i) + h i)) axes <= (r + sum h axes) ^ power m.
Proof.
  intros Hm Hr Hh H. pose proof (total_nonneg Sum h axes Hh).
  set (c := match m with Euclidean => 2 * r + sum h axes | _ => 1 end).
  eapply Rle_trans; [apply (total_le_scaled _ 1 _ (fun i => term m (g i)) (fun i => c * h i)) |].
  - lra.
  - intros i. specialize (Hh i). destruct m; subst c; nra.
  - intros i Hi. pose proof (gap_le_length m axes g r i Hm Hr Hi H).
    pose proof (term_le_total Sum h axes i Hh Hi). specialize (Hh i). clear H.
    destruct m; subst c; simpl; try easy; [| by_cases ..]. pose proof (abs_square (g i)). nra.
  - rewrite sum_scale. destruct m; subst c; simpl in *; lra.
Qed.

(** A row within [r] of the query has ‖x‖ ≤ ‖q‖ + r, which bounds what rounding does to both. *)
Lemma rounding_adds_little m axes x q r : Few axes -> m <> Hamming -> 0 <= r ->
  score m axes x q <= r ^ power m ->
  let size := sum (fun i => Rabs (place q i)) axes in
  score m axes (place x) (place q) <=
  (1 + ROUNDOFF) * (r + (dim axes * (2 * ROUNDOFF * r) + 7 / 2 * ROUNDOFF * size)) ^ power m
  + floor_of m / 4.
Proof.
  intros Hdim Hm Hr H size. set (h i := 2 * ROUNDOFF * r + 7 / 2 * ROUNDOFF * Rabs (place q i)).
  assert (Hh : forall i, 0 <= h i)
    by (intros i; pose proof (Rabs_pos (place q i)); unfold h; constants; lra).
  eapply Rle_trans; [apply (floor_covers_tiny _ _ _ (fun i => Rabs (x i - q i) + h i)); try easy |].
  - intros i Hi. pose proof (gap_le_length m axes _ r i Hm Hr Hi H) as Hgap. cbv beta in Hgap.
    pose proof (place_error x i) as ?%Rabs_le_inv. pose proof (place_error q i) as ?%Rabs_le_inv.
    pose proof (clamp_shortens CLAMP (x i) (q i)) as ?%Rabs_le_inv.
    pose proof (Rabs_triang_inv (place x i) (place q i)) as Hsize.
    pose proof (Rabs_pos (place q i)). specialize (Hh i).
    rewrite (Rabs_pos_eq (_ + h i)) by lra. unfold h. clear Hh H. clearbody h size.
    revert Hsize. unfold Rabs at 3 4. constants. destruct Rcase_abs; lra.
  - apply Rplus_le_compat_r, Rmult_le_compat_l; [constants; lra |].
    unfold size. rewrite <- sum_scale, <- sum_const, <- sum_add. now apply widened_gaps.
Qed.
