(** * The filters for the cosine, which work on rows divided by their length *)

From KNN.floats Require Export Sparse.

(** The filter's coordinates [U] are near the true direction [x]. The last term leaves room for a
    row's tag, and for coordinates that were set to 0. *)
Definition NearDirection (U x : point) : Prop :=
  forall i, Rabs (U i - x i) <= 10 * ROUNDOFF * Rabs (x i) + two (-100).

(** [to_unit_length] gives such coordinates, from a squared length that is right to 8u. *)
Theorem unit_length_near : forall (x : point) length squared,
  1 <= length <= two 200 -> Rabs (squared - length * length) <= 8 * ROUNDOFF * (length * length) ->
  NearDirection (fun i => fl (x i * fl (1 / fl (sqrt squared)))) (fun i => x i / length).
Proof.
  intros * Hlength Hsquared%Rabs_le_inv i.
  assert (Hroot : (1 - 5 * ROUNDOFF) * length <= sqrt squared <= (1 + 5 * ROUNDOFF) * length).
  { pose proof (square_nonneg length).
    rewrite <- (sqrt_square ((1 - _) * length)), <- (sqrt_square ((1 + _) * length)) by (constants; lra).
    split; apply sqrt_le_1_alt; constants; lra. }
  pose proof (rnd_between Double _ (sqrt_pos squared)). set (r := fl (sqrt squared)) in *.
  assert (Hr : (1 - 6.1 * ROUNDOFF) * length <= r <= (1 + 6.1 * ROUNDOFF) * length) by (constants; lra).
  assert (Hpos : 0 < r) by (constants; lra). assert (Hinv : 0 <= 1 / r) by (left; apply Rdiv_lt_0_compat; lra).
  assert (1 / r * r = 1) by (field; lra). destruct (rnd_between Double _ Hinv) as [Hlow Hhigh].
  apply (Rmult_le_compat_r length) in Hlow, Hhigh; [| lra ..].
  pose proof (Rmult_le_compat_l _ _ _ Hinv (proj1 Hr)). pose proof (Rmult_le_compat_l _ _ _ Hinv (proj2 Hr)).
  assert (Hfactor : Rabs (fl (1 / r) * length - 1) <= 8 * ROUNDOFF)
    by (apply Rabs_le; set (p := 1 / r) in *; clearbody p; constants; lra).
  apply (Rmult_le_compat_l _ _ _ (Rabs_pos (x i / length))) in Hfactor. rewrite <- Rabs_mult in Hfactor.
  replace (x i / length * (_ - 1)) with (x i * fl (1 / r) - x i / length) in Hfactor by (field; lra).
  apply near_bounds in Hfactor. pose proof (rnd_error Double (x i * fl (1 / r))) as Hlast%Rabs_le_inv.
  pose proof (Rabs_pos (x i / length)) as Hsize. clear - Hfactor Hlast Hsize. apply Rabs_le. constants. lra.
Qed.

Lemma moved_little U x i : NearDirection U x ->
  (U i - x i) * (U i - x i) <= 101 * ROUNDOFF * ROUNDOFF * (x i * x i) + two (-190).
Proof.
  intros H. specialize (H i). rewrite <- (abs_square (_ - _)), <- (abs_square (x i)).
  pose proof (Rmult_le_compat _ _ _ _ (Rabs_pos _) (Rabs_pos _) H H).
  pose proof (square_nonneg (ROUNDOFF * Rabs (x i) - 10 * two (-100))). constants. lra.
Qed.

(** Between directions of length 1, the dense filter's score approximates twice the cosine
    distance. A zero row is a direction too, along the spare axis. *)
Theorem cosine_score_approximates : forall axes x q U V s,
  Few axes -> dot axes x x = 1 -> dot axes q q = 1 -> NearDirection U x -> NearDirection V q ->
  Placed U -> Placed V -> Computes Double Euclidean axes U V s ->
  Approximates UNIT_MARGIN UNIT_FLOOR s (2 * (1 - dot axes x q)).
Proof.
  (* (a + δ)² ≤ (1 + e) a² + (1 + 1/e) δ², on each axis and in both directions. *)
  intros * Hdim Hx Hq HU HV PU PV Hs. pose proof (folds_holds _ _ _ _ _ Hs).
  apply placed_close, close_weaken with (f := two (-32)) in Hs as (? & ? & ? & ?); [| easy || (constants; lra) ..].
  replace (2 * (1 - dot axes x q)) with (score Euclidean axes x q).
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
  destruct (add_up_error (fun i => U i * V i) (fun _ => 1) n axes) as [[_ Hsum%Rabs_le_inv] _].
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

(** [filter_scores] turns a radius [r] into [2 * r] for dense rows and [1 + r] for sparse ones. *)
Theorem cosine_radius_approximates : forall columns r, 0 <= columns -> 0 <= r ->
  Approximates UNIT_MARGIN UNIT_FLOOR (fl (2 * r)) (2 * r) /\
  Approximates (sparse_margin columns) 0 (fl (1 + r)) (1 + r).
Proof.
  intros * Hcolumns Hr. split.
  - pose proof (rnd_between Double (2 * r)). pose proof (rnd_nonneg Double (2 * r)).
    unfold Approximates, AtMost. repeat split; auto with floats; constants; lra.
  - assert (Hn : 0 <= most columns) by (apply Rmin_glb; [easy | apply bpow_ge_0]).
    pose proof (rnd_between Double (1 + r)). pose proof (Rmult_le_pos _ _ Hn Hr).
    apply sparse_approximates; auto with floats; try apply Rabs_le; constants; lra.
Qed.
