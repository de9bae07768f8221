(** * The theorems' hypotheses can be met, and their bounds rule rows out *)

From KNN.floats Require Import Boxes Filter Quantized Sparse.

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
  destruct m; do 2 eexists; [now exists square_x, square_q | now exists size_x, size_q, s ..].
Qed.

Example every_sparse_row_has_a_kept_size m axes n x :
  Placed x -> stored axes x <= n -> exists kept, KeptSize m axes n x kept.
Proof. intros. eexists. exists x, x. auto 10 using Rle_refl. Qed.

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
