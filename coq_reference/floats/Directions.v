(** * The filters for the cosine, which work on rows divided by their length *)

From Flocq Require Mult_error.
From KNN.floats Require Export Sparse Norms.

(** The filter's coordinates [U] are near the true direction [x]. The last term leaves room for
    coordinates that were set to 0. *)
Definition NearDirection (U x : point) : Prop :=
  forall i, Rabs (U i - x i) <= 10 * ROUNDOFF * Rabs (x i) + two (-100).

(** A row times a power of two. That is exact, unless a cell underflows. *)
Definition scaled (e : Z) (v : point) : point := fun i => fl (v i * two e).

Definition drop_tiny (y : R) : R := if Rlt_dec (Rabs y) TINY then 0 else y.

Lemma scaled_near e v i : Holds Double (v i) -> Rabs (scaled e v i - v i * two e) <= two (-1074).
Proof.
  intros Hv. unfold scaled. pose proof (bpow_gt_0 radix2 (-1074)).
  destruct (Rle_dec (two (-1022)) (Rabs (v i * two e))) as [Hnormal | Hsmall%Rnot_le_lt].
  - rewrite rnd_exact, Rminus_eq_0, Rabs_R0; [lra |]. apply generic_format_FLT_FLX; [easy |].
    apply Mult_error.mult_bpow_exact_FLX. now apply generic_format_FLX_FLT in Hv.
  - pose proof (rnd_error Double (v i * two e)). numerals. lra.
Qed.

Lemma dot_scale axes (v w : point) a b :
  sum (fun i => v i * a * (w i * b)) axes = a * b * dot axes v w.
Proof. rewrite <- sum_scale. apply total_ext. intros. ring. Qed.

Lemma norm2_scale axes v e : norm2 axes (fun i => v i * two e) = norm2 axes v * two e.
Proof.
  unfold norm2. rewrite dot_scale, sqrt_mult_alt, sqrt_square; auto using bpow_ge_0 with floats. ring.
Qed.

(** Scaling leaves the direction as it is. *)
Lemma direction_scale axes v e y : 0 < norm2 axes (fun i => v i * two e) ->
  y / norm2 axes v = y * two e / norm2 axes (fun i => v i * two e).
Proof. rewrite norm2_scale. pose proof (bpow_gt_0 radix2 e). intros. field. split; nra. Qed.

Lemma inverse_length_near length squared : two (-75) <= length <= two 36 ->
  Rabs (squared - length * length) <= 10.1 * ROUNDOFF * (length * length) ->
  Rabs (fl (1 / fl (sqrt squared)) * length - 1) <= 7.3 * ROUNDOFF.
Proof.
  intros Hlength Hsquared%Rabs_le_inv.
  assert (Hroot : (1 - 5.1 * ROUNDOFF) * length <= sqrt squared <= (1 + 5.1 * ROUNDOFF) * length).
  { pose proof (square_nonneg length).
    rewrite <- (sqrt_square ((1 - _) * length)), <- (sqrt_square ((1 + _) * length)) by (constants; lra).
    split; apply sqrt_le_1_alt; constants; lra. }
  pose proof (rnd_between Double _ (sqrt_pos squared)). set (r := fl (sqrt squared)) in *.
  assert (Hr : (1 - 6.2 * ROUNDOFF) * length <= r <= (1 + 6.2 * ROUNDOFF) * length) by (constants; lra).
  assert (Hpos : 0 < r) by (constants; lra). assert (Hinv : 0 <= 1 / r) by (left; apply Rdiv_lt_0_compat; lra).
  assert (1 / r * r = 1) by (field; lra). destruct (rnd_between Double _ Hinv) as [Hlow Hhigh].
  apply (Rmult_le_compat_r length) in Hlow, Hhigh; [| numerals; lra ..].
  pose proof (Rmult_le_compat_l _ _ _ Hinv (proj1 Hr)). pose proof (Rmult_le_compat_l _ _ _ Hinv (proj2 Hr)).
  apply Rabs_le. set (p := 1 / r) in *. clearbody p. constants. lra.
Qed.

Lemma square_near a b : Rabs (a - b) <= ROUNDOFF * Rabs b + two (-500) ->
  Rabs (a * a - b * b) <= 2.01 * ROUNDOFF * (b * b) + two (-900).
Proof.
  intros H. assert (Hsum : Rabs (a + b) <= 2.001 * Rabs b + two (-500)) by (constants; by_cases).
  replace (a * a - b * b) with ((a - b) * (a + b)) by ring. rewrite Rabs_mult, <- (abs_square b).
  pose proof (Rmult_le_compat _ _ _ _ (Rabs_pos _) (Rabs_pos _) H Hsum).
  pose proof (square_nonneg (Rabs b - two (-425))). pose proof (Rabs_pos b).
  pose proof (square_nonneg (Rabs b)). constants. lra.
Qed.

(** The filter's coordinates are near the direction of the true row, if they come from doubles [v]
    that are right to u, and from a squared length of the scaled doubles that is right to 8u. *)
Theorem unit_length_near : forall axes (row v : point) e squared, let x := scaled e v in
  Few axes -> (forall i, Holds Double (v i) /\ Rabs (v i - row i) <= ROUNDOFF * Rabs (row i)) ->
  two (-74) <= norm2 axes x <= two 35 -> Rabs (squared - dot axes x x) <= 8 * ROUNDOFF * dot axes x x ->
  NearDirection (fun i => drop_tiny (fl (x i * fl (1 / fl (sqrt squared))))) (fun i => row i / norm2 axes row).
Proof.
  intros * Hdim Hv Hsize Hsquared%Rabs_le_inv i. set (X := fun i => row i * two e).
  assert (Hx : forall i, Rabs (x i - X i) <= ROUNDOFF * Rabs (X i) + two (-500)).
  { intros j. destruct (Hv j) as [Hj%(scaled_near e)%Rabs_le_inv Hnear].
    apply (Rmult_le_compat_r _ _ _ (Rabs_pos (two e))) in Hnear.
    rewrite Rmult_assoc, <- !Rabs_mult in Hnear. apply Rabs_le_inv in Hnear.
    apply Rabs_le. unfold x, X. numerals. lra. }
  assert (Haxis : forall i, In i axes ->
    Rabs (x i * x i + -1 * (X i * X i)) <= 2.01 * ROUNDOFF * (X i * X i) + two (-900)).
  { intros j _. apply Rle_trans with (2 := square_near _ _ (Hx j)). right. f_equal. ring. }
  sum_up Haxis axes. apply (Rle_trans _ _ _ (abs_sum_le _ _)), Rabs_le_inv in Haxis.
  rewrite sum_add, sum_scale, <- (norm2_square axes X) in Haxis.
  assert (Hrange : two (-74) * two (-74) <= dot axes x x <= two 35 * two 35).
  { rewrite <- norm2_square. clear - Hsize. numerals. nra. }
  pose proof (norm2_nonneg axes X) as HN.
  assert (Hlength : two (-75) <= norm2 axes X <= two 36).
  { assert (H : two (-150) <= norm2 axes X * norm2 axes X <= two 72) by (constants; lra).
    clear - H HN. numerals. nra. }
  rewrite (direction_scale axes row e) by (fold X; numerals; lra). fold X. change (row i * two e) with (X i).
  assert (Hfactor := inverse_length_near _ squared Hlength ltac:(apply Rabs_le; constants; lra)).
  specialize (Hx i). set (N := norm2 axes X) in *. set (f := fl (1 / _)) in *. clearbody N f X x.
  clear - Hx Hfactor Hlength. assert (Hinv : 0 < / N <= two 75).
  { split; [apply Rinv_0_lt_compat | rewrite <- (Rinv_inv (two 75)); apply Rinv_le]; numerals; lra. }
  assert (Hmoved : Rabs (x i / N - X i / N) <= ROUNDOFF * Rabs (X i / N) + two (-400)).
  { unfold Rdiv. rewrite <- Rmult_minus_distr_r, !Rabs_mult, (Rabs_pos_eq (/ N)) by lra.
    apply (Rmult_le_compat_r (/ N)) in Hx; numerals; lra. }
  apply (Rmult_le_compat_l _ _ _ (Rabs_pos (x i / N))) in Hfactor. rewrite <- Rabs_mult in Hfactor.
  replace (x i / N * (_ - 1)) with (x i * f - x i / N) in Hfactor by (field; numerals; lra).
  apply near_bounds in Hfactor, Hmoved. pose proof (rnd_error Double (x i * f)) as Hlast%Rabs_le_inv.
  pose proof (Rabs_pos (X i / N)) as Hsize. pose proof (abs_bounds (fl (x i * f))) as Habs.
  clear - Hfactor Hmoved Hlast Hsize Habs. unfold drop_tiny. destruct Rlt_dec; apply Rabs_le; constants; lra.
Qed.

Lemma moved_little U x i : NearDirection U x ->
  (U i - x i) * (U i - x i) <= 101 * ROUNDOFF * ROUNDOFF * (x i * x i) + two (-190).
Proof.
  intros H. specialize (H i). rewrite <- (abs_square (_ - _)), <- (abs_square (x i)).
  pose proof (Rmult_le_compat _ _ _ _ (Rabs_pos _) (Rabs_pos _) H H).
  pose proof (square_nonneg (ROUNDOFF * Rabs (x i) - 10 * two (-100))). constants. lra.
Qed.

(** Between directions of length 1, the dense filter's score approximates twice the cosine
    distance. A zero row is a direction too, along the spare axis. A zero query stays at the
    origin, from where each score is 1 less. *)
Theorem cosine_score_approximates : forall axes x q U V s,
  Few axes -> dot axes x x = 1 -> dot axes q q <= 1 -> NearDirection U x -> NearDirection V q ->
  Placed U -> Placed V -> Computes Double Euclidean axes U V s ->
  Approximates UNIT_MARGIN UNIT_FLOOR s (2 * (1 - dot axes x q) - (1 - dot axes q q)).
Proof.
  (* (a + δ)² ≤ (1 + e) a² + (1 + 1/e) δ², on each axis and in both directions. *)
  intros * Hdim Hx Hq HU HV PU PV Hs. pose proof (folds_holds _ _ _ _ _ Hs).
  apply placed_close, close_weaken with (f := two (-32)) in Hs as (? & ? & ? & ?); [| easy || (constants; lra) ..].
  replace (2 * (1 - dot axes x q) - _) with (score Euclidean axes x q).
  2: { enough (score Euclidean axes x q + 2 * dot axes x q = dot axes x x + dot axes q q) by lra.
       unfold score. rewrite <- sum_scale, <- !sum_add. apply total_ext. intros i. cbn [term]. ring. }
  assert (Haxis : forall i, let slack := 0.7 * two (-72) * (x i * x i) + 0.7 * two (-72) * (q i * q i) + two (-150) in
    (U i - V i) * (U i - V i) <= (1 + 1.5 * two (-26)) * ((x i - q i) * (x i - q i)) + slack /\
    (x i - q i) * (x i - q i) <= (1 + 1.5 * two (-26)) * ((U i - V i) * (U i - V i)) + slack).
  { intros i. pose proof (moved_little U x i HU). pose proof (moved_little V q i HV).
    pose proof (square_nonneg (U i - x i + (V i - q i))).
    pose proof (square_nonneg (1.5 * two (-26) * (x i - q i) - (U i - x i - (V i - q i)))).
    pose proof (square_nonneg (1.5 * two (-26) * (U i - V i) + (U i - x i - (V i - q i)))).
    pose proof (square_nonneg (x i)). pose proof (square_nonneg (q i)). cbv zeta. constants. lra. }
  pose proof (fun i (_ : In i axes) => proj1 (Haxis i)) as Hup.
  pose proof (fun i (_ : In i axes) => proj2 (Haxis i)) as Hdown. clear Haxis.
  sum_up Hup axes. sum_up Hdown axes. pose proof (score_nonneg Euclidean axes x q).
  unfold Approximates, AtMost, score in *. cbn [fold_of term] in *. repeat split; try easy; constants; lra.
Qed.

(** Between directions of length at most 1, the sparse filter's score approximates 2 - cos.
    Here [axes] are the columns that the query stores. *)
Theorem sparse_cosine_approximates : forall columns axes x q U V,
  dim axes <= most columns -> dot axes x x <= 1 -> dot axes q q <= 1 ->
  NearDirection U x -> NearDirection V q -> Placed U -> Placed V ->
  Approximates (sparse_margin columns) 0 (fl (2 - add_up (fun i => U i * V i) axes)) (2 - dot axes x q).
Proof.
  intros * Hdim Hx Hq HU HV PU PV. set (n := most columns) in *. pose proof (dim_nonneg axes).
  assert (Hn : 0 <= n <= MAX_COLUMNS) by (split; [lra | apply Rmin_r]).
  destruct (add_up_error (fun i => U i * V i) (fun _ => 1) n axes) as [_ Hsum%Rabs_le_inv].
  { intros i. now apply (multiple_mult _ _ _ _ _ (up_to_multiple _ _ i PU) (up_to_multiple _ _ i PV)). }
  { intros. lra. }
  { unfold stored. rewrite sum_const. cbn [term]. destruct Req_EM_T; lra. }
  assert (Haxis : forall i, Rabs (U i * V i - x i * q i) <= 11 * ROUNDOFF * (x i * x i) + 11 * ROUNDOFF * (q i * q i) + two (-130)).
  { intros i. pose proof (moved_little U x i HU). pose proof (moved_little V q i HV).
    set (e := U i - x i) in *. set (f := V i - q i) in *.
    replace (U i * V i - _) with (x i * f + q i * e + e * f) by (subst e f; ring).
    pose proof (abs_product_le (10 * ROUNDOFF * x i) f) as ?%Rabs_le_inv.
    pose proof (abs_product_le (10 * ROUNDOFF * q i) e) as ?%Rabs_le_inv.
    pose proof (abs_product_le e f) as ?%Rabs_le_inv.
    pose proof (square_nonneg (x i)). pose proof (square_nonneg (q i)). apply Rabs_le. clearbody e f. constants. lra. }
  assert (Hup : forall i, In i axes -> U i * V i <= x i * q i + (11 * ROUNDOFF * (x i * x i) + 11 * ROUNDOFF * (q i * q i) + two (-130)))
    by (intros i _; pose proof (Rabs_le_inv _ _ (Haxis i)); lra).
  assert (Hdown : forall i, In i axes -> x i * q i <= U i * V i + (11 * ROUNDOFF * (x i * x i) + 11 * ROUNDOFF * (q i * q i) + two (-130)))
    by (intros i _; pose proof (Rabs_le_inv _ _ (Haxis i)); lra).
  assert (Hsize : forall i, In i axes -> Rabs (U i * V i) <= 0.51 * (x i * x i) + 0.51 * (q i * q i) + two (-130)).
  { intros i _. pose proof (near_bounds _ _ _ (Haxis i)). pose proof (abs_product_le (x i) (q i)).
    pose proof (square_nonneg (x i)). pose proof (square_nonneg (q i)). constants. lra. }
  pose proof (fun i (_ : In i axes) => abs_product_le (x i) (q i)) as Hcos. clear Haxis.
  sum_up Hup axes. sum_up Hdown axes. sum_up Hsize axes. sum_up Hcos axes.
  pose proof (abs_sum_le (fun i => x i * q i) axes) as ?%Rabs_le_inv.
  assert (HA : sum (fun i => Rabs (U i * V i)) axes <= 1.03) by (constants; lra).
  apply (Rmult_le_compat_l _ _ _ (proj1 Hn)) in HA.
  assert (Ht : 1 <= 2 - dot axes x q) by lra. pose proof (Rmult_le_compat_l _ _ _ (proj1 Hn) Ht).
  destruct (rnd_between Double (2 - add_up (fun i => U i * V i) axes)); [constants; lra |].
  apply sparse_approximates; fold n; auto with floats; try apply Rabs_le; constants; lra.
Qed.

(** [CosineLayout.score_at] turns a radius [r] into [2 * r] for a filter of gaps, and into [1 + r]
    for inverted lists. For a zero query, the first is 1 less, but never negative. *)
Theorem cosine_radius_approximates : forall columns r, 0 <= columns -> 0 <= r ->
  Approximates UNIT_MARGIN UNIT_FLOOR (fl (2 * r)) (2 * r) /\
  Approximates (sparse_margin columns) 0 (fl (1 + r)) (1 + r) /\
  (Holds Double r ->
   Approximates UNIT_MARGIN UNIT_FLOOR (Rmax (fl (fl (2 * r) - 1)) 0) (Rmax (2 * r - 1) 0)).
Proof.
  intros * Hcolumns Hr. split; [| split].
  - pose proof (rnd_between Double (2 * r)). pose proof (rnd_nonneg Double (2 * r)).
    unfold Approximates, AtMost. repeat split; auto with floats; constants; lra.
  - assert (Hn : 0 <= most columns) by (apply Rmin_glb; [easy | apply bpow_ge_0]).
    pose proof (rnd_between Double (1 + r)). pose proof (Rmult_le_pos _ _ Hn Hr).
    apply sparse_approximates; auto with floats; try apply Rabs_le; constants; lra.
  - intros Hdouble. rewrite (rnd_exact Double (2 * r)).
    2: { rewrite Rmult_comm. apply (Mult_error.mult_bpow_pos_exact_FLT radix2 _ _ r 1); easy. }
    destruct (Rle_dec 0 (2 * r - 1)) as [Hpos | Hneg].
    + pose proof (rnd_between Double _ Hpos). pose proof (rnd_nonneg Double _ Hpos).
      rewrite !Rmax_left by easy.
      unfold Approximates, AtMost. repeat split; auto with floats; constants; lra.
    + assert (fl (2 * r - 1) <= 0) by (rewrite <- (rnd_0 Double); apply rnd_le; lra).
      rewrite !Rmax_right by lra.
      unfold Approximates, AtMost. repeat split; auto with floats; constants; lra.
Qed.
