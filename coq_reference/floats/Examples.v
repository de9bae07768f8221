(** * The theorems' hypotheses can be met, and their bounds rule rows out *)

From KNN.floats Require Import Boxes Difference Filter Projected Sparse.

Lemma some_fold F o t axes : exists s, Folds F o t axes s.
Proof. induction axes as [| i axes [s H]]; eexists; [apply FoldsNothing | apply FoldsTerm, H]. Qed.

Example every_pair_has_a_quantized_score m axes X Q :
  exists lowered offset, Quantizes m axes X Q lowered offset.
Proof.
  destruct (some_fold Double Sum (fun i => fl (X i * X i)) axes) as [square_x ?].
  destruct (some_fold Double Sum (fun i => fl (Q i * Q i)) axes) as [square_q ?].
  destruct (some_fold Double Sum (fun i => Rabs (X i)) axes) as [size_x ?].
  destruct (some_fold Double Sum (fun i => Rabs (Q i)) axes) as [size_q ?].
  assert (exists s, Computes Single m axes (singles X) (singles Q) s) as [s ?] by apply some_fold.
  destruct m; do 2 eexists; [| now exists size_x, size_q, s ..].
  exists square_x, square_q. eexists. split; [now apply In16Bits | easy].
Qed.

(** The point (3, -4), in steps of 1, meets the hypotheses of all three theorems about 8 bits. *)
Example a_point_in_bytes :
  let X i := IZR (if Nat.even i then 3 else -4) in
  Clamped X /\ PairFits X 1 0 1 /\ RunFits X 1 [0; 1]%nat /\
  (exists size missed, HasBytes [0; 1]%nat X 1 (int8_steps X 1) size missed) /\
  forall i, In i [0; 1]%nat -> Rabs (1 * int8_steps X 1 i) <= two 51.
Proof.
  intros X. assert (HX : forall i, Rabs (X i) <= 4) by (intros i; unfold X; destruct Nat.even; by_cases).
  assert (Hclamped : Clamped X).
  { split; intros i; [| specialize (HX i); constants; lra].
    rewrite <- (Rmult_1_r (X i)). apply (holds_count Double _ 0); now destruct Nat.even. }
  assert (Hstep : IsStep 1) by (split; [now apply (holds_two Single 0) | constants; lra]).
  assert (Hpair : PairFits X 1 0 1).
  { apply Rle_trans with (two 3); [apply rnd_below; [now apply holds_two |] | constants; lra].
    pose proof (HX 0%nat). pose proof (HX 1%nat). numerals. lra. }
  destruct (pair_bytes Hclamped Hstep _ _ Hpair) as [_ Hbytes].
  assert (Hin : forall i, In i [0; 1]%nat -> i = 0%nat \/ i = 1%nat) by (simpl; lia).
  destruct (some_fold Double Sum (fun i => fl (X i * X i)) [0; 1]%nat) as [size Hsize].
  do 2 (split; [easy |]). split; [| split; [| now intros i ?%Hin%Hbytes]].
  - assert (Hdim : dim [0; 1]%nat = 2) by (unfold dim; simpl; lra).
    split; [constants; lra | exists size; split; [easy |]]. apply root_near in Hsize; [| constants; lra].
    assert (norm2 [0; 1]%nat X <= 2 * 4) by (apply norm2_le_const; auto; lra). constants. lra.
  - edestruct some_fold as [missed Hmissed]. exists size, missed.
    split; [easy |]. split; [now intros i ?%Hin%Hbytes | split; [easy | exact Hmissed]].
Qed.

(** The matrix with the one row (1/2, 1/2) passes the check, and every point has a projection under it. *)
Example a_checked_projection :
  let P (_ _ : nat) := 0.5 in
  Projectable [0; 1]%nat [0%nat] /\ PassesCheck [0; 1]%nat [0%nat] P /\ Contracts [0; 1]%nat [0%nat] P /\
  forall X, exists Y, Projects [0; 1]%nat [0%nat] 1 P X Y.
Proof.
  intros P. assert (Hfits : Projectable [0; 1]%nat [0%nat])
    by (unfold Projectable, PROJECTED_WIDTH, dim; cbn [length INR]; numerals; lra).
  assert (Hcheck : PassesCheck [0; 1]%nat [0%nat] P).
  { intros j _. destruct (some_fold Double Sum (fun _ => 0.5 * 0.5) [0; 1]%nat) as [g Hg].
    exists (fun _ => g), (fl (Rabs g + 0)). split; [easy |].
    split; [apply (FoldsTerm Double Sum (fun _ => Rabs g)), FoldsNothing |].
    apply narrow_folds_error with (A := 1), near_bounds in Hg; [| apply Hfits | simpl; by_cases].
    cbn [total join] in Hg. rewrite (Rabs_pos_eq (_ + _)) in Hg by lra. pose proof (Rabs_pos g).
    pose proof (rnd_between Double (Rabs g + 0)). unfold PROJECTED_GAIN. numerals. lra. }
  do 2 (split; [easy |]). split; [now apply checked_projection_contracts |]. intros X.
  destruct (some_fold Double Sum (fun i => 0.5 * X i) [0; 1]%nat) as [y Hy].
  destruct (some_fold Double Sum (fun i => X i * X i) [0; 1]%nat) as [size Hsize].
  set (Y j := match j with O => y | _ => rest_of size (fl (y * y + 0)) end). exists Y.
  split; [intros [| j]; [exact (folds_holds _ _ _ _ _ Hy) | apply rnd_holds] |].
  split; [now intros j [<- | []] |]. exists size, (fl (y * y + 0)). repeat split; [easy |].
  apply (FoldsTerm Double Sum (fun j => Y j * Y j) 0%nat), FoldsNothing.
Qed.

Example every_pair_has_a_product axes X Q : exists size_x size_q product, HasProduct axes X Q size_x size_q product.
Proof.
  destruct (every_pair_has_a_quantized_score Euclidean axes X Q) as (? & ? & ? & ? & ? & ? & _). eauto.
Qed.

Example a_point_in_range : InRange (fun i => if Nat.even i then 1 else 0).
Proof.
  intros i. destruct Nat.even; [| auto with floats].
  split; [now apply (holds_two Double 0) | right; rewrite Rabs_R1; constants; lra].
Qed.

(** [filter_keeps_nearest] applies to any rows in range with the scores that the tree gives them.
    Here K is 1, and any one row sets the bound. *)
Example the_tree_keeps_the_nearest m axes (rows : list point) q any nearest :
  Few axes -> InRange q -> (forall x, In x rows -> InRange x) -> In any rows ->
  IsNeighbourOrTie (fun a b => Rlt_bool (score m axes a q) (score m axes b q)) 1 rows nearest ->
  let computed x := tree_score m axes (point_gap (place x) (place q)) in
  computed nearest <= nearest_bound (filter_margin (dim axes)) (floor_of m) (computed any).
Proof.
  intros Hdim Hq Hrows Hany Hnearest computed.
  apply (filter_keeps_nearest m axes 1 point rows (fun x => x) q computed); auto.
  - intros x Hx. split; [now apply in_range_unrounded, Hrows | apply tree_score_computes].
  - assert (Hin : In any (filter (fun x => Rle_bool (computed x) (computed any)) rows))
      by (apply filter_In; auto using Rle_bool_true, Rle_refl).
    destruct filter; [easy | simpl; lia].
Qed.

(** The filter drops a row that scores a millionth more than the K-th. *)
Example the_bound_is_tight m axes kth : Few axes -> two (-300) <= kth ->
  nearest_bound (filter_margin (dim axes)) (floor_of m) kth < 1.000001 * kth.
Proof.
  intros Hdim%error_range Hkth. rewrite margin_is. unfold nearest_bound.
  assert (0 <= floor_of m <= two (-350)) by (split; [apply bpow_ge_0 | destruct m; now apply bpow_le]).
  set (widened := (1 + 4 * error_of axes) * kth).
  assert (kth <= widened <= 1.0000003 * kth) by (subst widened; constants; nra).
  destruct (rnd_between Double widened); [numerals; lra |].
  destruct (rnd_between Double (fl widened + floor_of m)); numerals; lra.
Qed.

(** Any two doubles, with no low parts, have a gap that the tie-breaker may use. *)
Example doubles_are_measured x y : Holds Double x -> Holds Double y ->
  Measures (x - y) (pair_gap x 0 y 0) (pair_size x 0 y 0).
Proof. intros. replace (x - y) with (x + 0 - (y + 0)) by lra. apply gap_error; auto with floats. Qed.

(** A difference of a millionth of its magnitude is settled in doubles. *)
Example the_difference_bound_is_tight M : two (-900) <= M -> difference_bound M < 0.000001 * M.
Proof.
  intros. unfold difference_bound, DIFFERENCE_ERROR, DIFFERENCE_FLOOR.
  destruct (rnd_between Double (two (-30) * M)); [numerals; lra |].
  destruct (rnd_between Double (fl (two (-30) * M) + two (-1000))); numerals; lra.
Qed.
