(** * The filter for sparse rows, between rows in range

    It computes [2 * size q + size x - overlaps], which is the true score raised by [size q]. *)

From KNN.floats Require Export Placement Margins ErrorFree.

(** ** Sums from left to right, in which a term of 0 costs no rounding *)

Definition stored (axes : list nat) (x : point) : R := sum (fun i => term Hamming (x i)) axes.

Lemma running_error (next : R -> nat -> R) (t x : nat -> R) axes :
  (forall s i, Holds Double s -> Holds Double (next s i) /\
     Rabs (next s i - (s + t i)) <= term Hamming (x i) * ROUNDOFF * Rabs s + 3 * ROUNDOFF * Rabs (t i)) ->
  stored axes x <= MAX_COLUMNS -> let s := fold_left next axes 0 in
  Holds Double s /\
  Rabs (s - sum t axes) <= (1.01 * stored axes x + 3) * ROUNDOFF * sum (fun i => Rabs (t i)) axes.
Proof.
  intros Hnext. unfold stored. induction axes as [| i axes IH] using rev_ind.
  { cbn. rewrite Rminus_0_r, Rabs_R0. split; [apply holds_0 | lra]. }
  rewrite fold_left_app, <- !(total_perm _ _ _ _ (Permutation_cons_append axes i)). cbn [fold_left total join].
  pose proof (term_nonneg Hamming (x i)) as Hw. intros Hfew. destruct IH as [Hs IH]; [lra |].
  destruct (Hnext _ i Hs) as [? Hstep%Rabs_le_inv]. split; [easy |]. clear Hnext.
  pose proof (total_nonneg Sum _ axes (fun i => term_nonneg Hamming (x i))) as HW.
  pose proof (total_nonneg Sum _ axes (fun i => Rabs_pos (t i))) as HA. pose proof (abs_sum_le t axes).
  set (s := fold_left next axes 0) in *. set (W := sum (fun i => term _ _) axes) in *.
  set (A := sum (fun i => Rabs _) axes) in *. apply near_bounds in IH.
  assert (Hsize : Rabs s <= 1.01 * A) by (assert (W * A <= MAX_COLUMNS * A) by nra; constants; lra).
  apply (Rmult_le_compat_l _ _ _ Hw) in Hsize.
  pose proof (Rmult_le_pos _ _ HW (Rabs_pos (t i))). pose proof (Rmult_le_pos _ _ Hw (Rabs_pos (t i))).
  apply Rabs_le. constants. lra.
Qed.

(** [_row_sums] and [_collect]: each term is rounded, and added. *)
Definition add_up (t : nat -> R) (axes : list nat) : R := fold_left (fun s i => fl (s + fl (t i))) axes 0.

Lemma one_addition s t x : Holds Double s -> Multiple (-904) t -> (x = 0 -> t = 0) ->
  Rabs (lost t) <= ROUNDOFF * Rabs t /\
  Rabs (fl (s + fl t) - (s + fl t)) <= term Hamming x * ROUNDOFF * Rabs s + 1.01 * ROUNDOFF * Rabs t.
Proof.
  intros Hs Ht Hzero. assert (H := rnd_relative Double t (multiple_finer _ (-1074) _ Ht ltac:(easy))).
  split; [unfold lost; now rewrite Rabs_minus_sym |]. cbn [term]. destruct Req_EM_T as [->%Hzero | _].
  - rewrite rnd_0, Rplus_0_r, rnd_exact, Rminus_eq_0, Rabs_R0 by easy. lra.
  - assert (H' := rnd_relative Double (s + fl t) ltac:(auto with floats)). apply near_bounds in H.
    pose proof (Rabs_triang s (fl t)). pose proof (Rabs_pos t). constants. lra.
Qed.

Definition SumsTo (axes : list nat) (n : R) (t : nat -> R) (s : R) : Prop :=
  Holds Double s /\ Rabs (s - sum t axes) <= (1.01 * n + 3) * ROUNDOFF * sum (fun i => Rabs (t i)) axes.

Lemma add_up_error t x n axes : (forall i, Multiple (-904) (t i)) -> (forall i, x i = 0 -> t i = 0) ->
  stored axes x <= n <= MAX_COLUMNS ->
  SumsTo axes n t (add_up t axes).
Proof.
  intros Ht Hzero Hn. pose proof (total_nonneg Sum _ axes (fun i => Rabs_pos (t i))) as HA.
  assert (Hmore : forall s, SumsTo axes (stored axes x) t s -> SumsTo axes n t s)
    by (intros s [? ?]; split; [easy | constants; nra]).
  apply Hmore, running_error; [| lra]. intros s i Hs. split; [apply rnd_holds |].
  destruct (one_addition s (t i) (x i) Hs (Ht i) (Hzero i)) as [Hlost ?%Rabs_le_inv].
  pose proof (abs_bounds (lost (t i))). pose proof (Rabs_pos (t i)).
  apply Rabs_le. unfold lost in *. constants. lra.
Qed.

(** ** Sizes and overlaps *)

Definition size (m : metric) (axes : list nat) (x : point) : R := sum (fun i => term m (x i)) axes.

(** Each metric's [overlap]. Chebyshev has none, and is searched as dense. *)
Definition overlap (m : metric) (x q : R) : R :=
  match m with
  | Euclidean => 2 * x * q
  | Manhattan | Chebyshev =>
      if Bool.eqb (Rlt_bool x 0) (Rlt_bool q 0) then 2 * Rmin (Rabs x) (Rabs q) else 0
  | Hamming => (if Req_EM_T x q then 2 else 1) * term Hamming x * term Hamming q
  end.

Lemma overlap_is m x q : overlap m x q = term m x + term m q - term m (x - q).
Proof.
  destruct m; cbn [overlap term]; [ring | | | repeat destruct Req_EM_T; lra];
    do 2 case Rlt_bool_spec; cbn; intros; unfold Rmin; try destruct Rle_dec; by_cases.
Qed.

Lemma term_triangle m x q : term m (x - q) <= 2 * term m x + 2 * term m q /\
                            term m x <= 2 * term m (x - q) + 2 * term m q.
Proof.
  pose proof (square_nonneg (x + q)). pose proof (square_nonneg (x - 2 * q)).
  destruct m; cbn [term]; [lra | by_cases | by_cases | repeat destruct Req_EM_T; lra].
Qed.

Lemma term_0 m : term m 0 = 0.
Proof. destruct m; cbn [term]; [ring | apply Rabs_R0 .. | now destruct Req_EM_T]. Qed.

(** [s] is near enough to [size] for a row of [n] stored values. *)
Definition NearSize (n size s : R) : Prop := Holds Double s /\ Rabs (s - size) <= (1.01 * n + 3) * ROUNDOFF * size.

Lemma computed_size m axes x n : Placed x -> stored axes x <= n <= MAX_COLUMNS ->
  NearSize n (size m axes x) (add_up (fun i => term m (x i)) axes).
Proof.
  intros Hx Hn. destruct (add_up_error (fun i => term m (x i)) x n axes) as [? H];
    [eauto using term_multiple, up_to_multiple | intros i ->; apply term_0 | easy |].
  split; [easy |]. now rewrite (total_ext _ _ _ _ (fun i => Rabs_pos_eq _ (term_nonneg m (x i)))) in H.
Qed.

Lemma stored_nonneg axes x : 0 <= stored axes x.
Proof. apply total_nonneg. auto with floats. Qed.

Lemma size_nonneg m axes x : 0 <= size m axes x.
Proof. apply total_nonneg. auto with floats. Qed.

(** ** The filter's scores *)

(** The most values that a row of [columns] columns may store. *)
Definition most (columns : R) : R := Rmin columns MAX_COLUMNS.

Definition base (m : metric) (axes : list nat) (q : point) : R :=
  2 * add_up (fun i => term m (q i)) axes.

Lemma sparse_approximates columns floor s t : 0 <= most columns -> 0 <= floor -> 0 <= t ->
  two (-700) <= floor \/ 1 <= t -> Holds Double s -> 0 <= s \/ floor = 0 ->
  Rabs (s - t) <= 8 * (most columns + 8) * ROUNDOFF * t + 0.1 * floor ->
  Approximates (sparse_margin columns) floor s t.
Proof.
  intros Hn Hfloor Ht Hlarge Hs Hpos H%Rabs_le_inv. unfold Approximates, sparse_margin, AtMost.
  fold (most columns). assert (Hmost : most columns <= MAX_COLUMNS) by apply Rmin_r.
  set (n := most columns) in *. clearbody n.
  pose proof (Rmult_le_compat_r _ _ _ Ht Hmost). pose proof (Rmult_le_compat_r _ _ _ Hfloor Hmost).
  assert (Hlow : 0.9 * t - 0.1 * floor <= s) by (constants; lra).
  pose proof (Rmult_le_compat_l _ _ _ Hn Hlow). pose proof (Rmult_le_pos _ _ Hn Ht).
  repeat split; try easy; constants; lra.
Qed.

(** The filter's score for a sparse row approximates the true score raised by the query's size. *)
Theorem sparse_score_approximates : forall m axes x q, let n := most (dim axes) in
  m <> Chebyshev -> Placed x -> Placed q -> stored axes q <= n -> stored axes x <= n ->
  Approximates (sparse_margin (dim axes)) (floor_of m)
    (fl (fl (base m axes q + add_up (fun i => term m (x i)) axes)
         - add_up (fun i => overlap m (x i) (q i)) axes))
    (score m axes x q + size m axes q).
Proof.
  (* The subtraction may cancel, but all the terms together are at most 7 times the raised score. *)
  intros * Hm Hx Hq Hstored Hstored_x.
  assert (Hn : 0 <= n <= MAX_COLUMNS) by (pose proof (stored_nonneg axes q); split; [lra | apply Rmin_r]).
  destruct (computed_size m axes x n Hx) as [Hkept Hsize_x%Rabs_le_inv]; [easy |].
  set (kept := add_up (fun i => term m (x i)) axes) in *.
  destruct (computed_size m axes q n Hq) as [Hbase Hsize_q%Rabs_le_inv]; [easy |].
  destruct (add_up_error (fun i => overlap m (x i) (q i)) q n axes) as [Hsum Hoverlaps%Rabs_le_inv]; [| | easy |].
  { intros i. rewrite overlap_is.
    apply multiple_minus; [apply multiple_plus |]; eauto using term_multiple, up_to_multiple, placed_gap. }
  { intros i ->. rewrite overlap_is, Rminus_0_r, term_0. ring. }
  assert (Escore : score m axes x q = sum (fun i => term m (x i - q i)) axes) by now destruct m.
  assert (Esum : sum (fun i => overlap m (x i) (q i)) axes + score m axes x q = size m axes x + size m axes q).
  { unfold size. rewrite Escore, <- !sum_add. apply total_ext. intros i. rewrite overlap_is. ring. }
  assert (HA : forall i, In i axes -> Rabs (overlap m (x i) (q i)) <= 2 * term m (x i - q i) + 3 * term m (q i)).
  { intros i _. rewrite overlap_is. pose proof (term_triangle m (x i) (q i)).
    pose proof (term_nonneg m (x i)). pose proof (term_nonneg m (q i)). pose proof (term_nonneg m (x i - q i)).
    apply Rabs_le. lra. }
  pose proof (fun i (_ : In i axes) => proj2 (term_triangle m (x i) (q i))) as Hx_small.
  sum_up HA axes. sum_up Hx_small axes. rewrite <- Escore in *. clear Escore.
  fold (size m axes q) (size m axes x) in HA, Hx_small.
  pose proof (score_nonneg m axes x q) as Hs. pose proof (size_nonneg m axes q) as HQ. pose proof (size_nonneg m axes x).
  pose proof (Rmult_le_compat_l _ _ _ (proj1 Hn) HA). pose proof (Rmult_le_compat_l _ _ _ (proj1 Hn) Hx_small).
  pose proof (Rmult_le_compat_r _ _ _ Hs (proj2 Hn)). pose proof (Rmult_le_compat_r _ _ _ HQ (proj2 Hn)).
  pose proof (Rmult_le_pos _ _ (proj1 Hn) Hs). pose proof (Rmult_le_pos _ _ (proj1 Hn) HQ).
  set (S := score m axes x q + size m axes q).
  set (O := add_up (fun i => overlap _ _ _) axes) in *.
  assert (Hfirst := rnd_relative Double (base m axes q + kept) ltac:(unfold base; rewrite double; auto with floats)).
  assert (Hsecond := rnd_relative Double (fl (base m axes q + kept) - O) ltac:(auto with floats)).
  assert (Rabs (base m axes q + kept) <= 4.1 * S) by (apply Rabs_le; unfold base, S; constants; lra).
  apply Rabs_le_inv in Hfirst, Hsecond.
  assert (Rabs (fl (base m axes q + kept) - O) <= 1.1 * S) by (apply Rabs_le; unfold base, S in *; constants; lra).
  pose proof (floor_of_large m) as Hfloor. assert (0 <= floor_of m) by apply bpow_ge_0.
  apply sparse_approximates; fold n; auto with floats; clear Hfloor;
    [| | left | apply Rabs_le]; unfold base, S in *; constants; lra.
Qed.

(** [GapLayout.score_at] raises a radius's score in the same way. *)
Theorem sparse_radius_approximates : forall m axes q r,
  Placed q -> stored axes q <= most (dim axes) -> 0 <= r ->
  Approximates (sparse_margin (dim axes)) (floor_of m)
    (fl (fl (r ^ power m) + base m axes q / 2)) (r ^ power m + size m axes q).
Proof.
  intros * Hq Hstored Hr%(pow_le _ (power m)). set (n := most (dim axes)) in *.
  assert (Hn : 0 <= n <= MAX_COLUMNS) by (pose proof (stored_nonneg axes q); split; [lra | apply Rmin_r]).
  destruct (computed_size m axes q n Hq) as [_ ?%Rabs_le_inv]; [easy |].
  pose proof (size_nonneg m axes q) as HQ. pose proof (Rmult_le_compat_r _ _ _ HQ (proj2 Hn)).
  pose proof (Rmult_le_pos _ _ (proj1 Hn) Hr). pose proof (Rmult_le_pos _ _ (proj1 Hn) HQ).
  pose proof (rnd_between Double _ Hr). pose proof (rnd_nonneg Double _ Hr).
  assert (Hsum : 0 <= fl (r ^ power m) + base m axes q / 2) by (unfold base; constants; lra).
  pose proof (rnd_between Double _ Hsum). pose proof (floor_of_large m).
  apply sparse_approximates; fold n; auto with floats; try apply Rabs_le; unfold base in *; constants; lra.
Qed.
