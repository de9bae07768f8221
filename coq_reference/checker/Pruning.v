(** * The checker of prunings

    The kept rows go into a tree of boxes, in which each looks for a row of another class that is
    too close. A separated subset must drop a row of each pair of the matching, which bounds its
    size as in [matching_bound]. *)

From KNN Require Import Separation.
From KNN Require Export BoxTree Neighbors.
Local Open Scope Z_scope.

(** The least whole [size] that is not closer than 2r. *)
Definition least_size (data : training) (m : metric) (r : Q) : Z :=
  let gap := as_score m (2 * r) in
  - (- Qnum gap * Zpos (unit_of m (scale data) (width data)) / Zpos (Qden gap)).

(** Whether [x] is less than [limit] from [v]. The first few columns, [front], often settle it. *)
Definition is_close (m : metric) (limit : Z) (front v x : list Z) : bool :=
  (apart m front x <? limit) && (apart m v x <? limit).

(** The rows of the tree that have a lower label than row [i], and are too close to it. *)
Definition too_close (place : nat -> list Z) (class_of : nat -> label) (m : metric) (limit : Z)
    (t : box_tree) (i : nat) : list nat :=
  let v := place i in
  let front := firstn 8 v in
  let c := class_of i in
  filter (fun j => (class_of j <? c)%nat && is_close m limit front v (place j))
    (candidates (fun b => apart_from_box m 1 v b <? limit) t).

Definition conflicts (data : training) (hint : layout) (claim : pruning) : nat -> list nat :=
  let m := metric_of (separated_in claim) in
  let place := cached (numerators data) in
  too_close place (cached (label_of data)) m (least_size data m (separation claim))
    (build_tree place hint (kept claim)).

Definition is_conflict (data : training) (claim : pruning) (pair : nat * nat) : bool :=
  let m := metric_of (separated_in claim) in
  negb (label_of data (fst pair) =? label_of data (snd pair))%nat &&
  (apart m (numerators data (fst pair)) (numerators data (snd pair))
   <? least_size data m (separation claim)).

Definition are_rows (data : training) (rows : list nat) : bool :=
  no_repeats rows && forallb (fun i => i <? row_count data)%nat rows.

Definition check_pruning (data : training) (hint : layout) (claim : pruning) : bool :=
  let pairs := matching claim in
  well_formed data && are_rows data (kept claim) && are_rows data (map fst pairs ++ map snd pairs) &&
  (row_count data =? length (kept claim) + length pairs + optimality_gap claim)%nat &&
  forallb (is_conflict data claim) pairs &&
  let of_row := conflicts data hint claim in
  forallb (fun i => length (of_row i) =? 0)%nat (kept claim).

Lemma are_rows_spec data rows :
  are_rows data rows = true <-> NoDup rows /\ forall i, In i rows -> (i < row_count data)%nat.
Proof.
  unfold are_rows. rewrite andb_true_iff, no_repeats_spec, forallb_forall.
  now setoid_rewrite Nat.ltb_lt.
Qed.

Lemma apart_comm m : forall v w, apart m v w = apart m w v.
Proof.
  unfold apart. induction v as [| a v IH]; intros [| b w]; try easy. cbn [map2].
  rewrite !size_cons, IH. destruct m; cbn [term]; lia.
Qed.

Lemma apart_front m : forall n v x, apart m (firstn n v) x <= apart m v x.
Proof.
  unfold apart. induction n as [| n IH]; intros v x;
    [cbn [firstn map2]; rewrite size_nil; apply size_nonnegative |].
  destruct v as [| a v], x as [| b x]; try easy. cbn [firstn map2]. rewrite !size_cons.
  specialize (IH v x). destruct m; lia.
Qed.

Lemma far_enough data p r i j : let m := metric_of p in
  (as_score m (2 * r) <= score m (point data i) (point data j))%Q <->
  least_size data m r <= apart m (numerators data i) (numerators data j).
Proof.
  intros m. assert (Hm : m <> Cosine) by now destruct p.
  unfold point. rewrite (score_over _ _ _ _ _ Hm (over_same _ _)).
  replace (unit_of m _ _) with (unit_of m (scale data) (width data)) by now destruct p.
  unfold least_size, Qle. cbv zeta. cbn [Qnum Qden].
  destruct (as_score m (2 * r)) as [n d]. cbn [Qnum Qden].
  generalize (apart m (numerators data i) (numerators data j)) (unit_of m (scale data) (width data)).
  intros s u. pose proof (Z.div_mod (- n * Zpos u) (Zpos d)).
  pose proof (Z.mod_pos_bound (- n * Zpos u) (Zpos d)). nia.
Qed.

Lemma too_close_complete place class_of m limit hint rows i j :
  In j rows -> (class_of j < class_of i)%nat -> apart m (place i) (place j) < limit ->
  In j (too_close place class_of m limit (build_tree place hint rows) i).
Proof.
  intros Hj Hclass Hclose. unfold too_close, is_close. cbv zeta. rewrite candidates_complete.
  - rewrite filter_In, !andb_true_iff, Nat.ltb_lt, !Z.ltb_lt.
    pose proof (apart_front m 8 (place i) (place j)). intuition lia.
  - intros b k Hbox%(apart_from_box_le m 1 (place i)). change (stretch 1 (place k)) with (place k) in Hbox.
    rewrite !andb_true_iff, !Z.ltb_lt. lia.
Qed.

Lemma separated_rows data p r subset :
  IsSeparatedSubset data p r subset <-> are_rows data subset = true /\
  forall i j, In i subset -> In j subset -> label_of data i <> label_of data j ->
    least_size data (metric_of p) r <= apart (metric_of p) (numerators data i) (numerators data j).
Proof.
  unfold IsSeparatedSubset. rewrite are_rows_spec, and_assoc. do 2 apply and_iff_compat_l. split.
  - intros H i j Hi Hj Hdiffer. apply far_enough.
    apply (H (point data i, label_of data i) (point data j, label_of data j)); [| | easy];
      apply in_map_iff; eauto.
  - intros H ? ? (i & <- & ?)%in_map_iff (j & <- & ?)%in_map_iff ?. apply far_enough. auto.
Qed.

(** If the checker accepts a pruning, the kept rows are r-separated, and no r-separated subset is
    larger by more than the stated gap. *)
Theorem check_pruning_sound : forall data hint claim,
  check_pruning data hint claim = true -> PruningHolds data claim.
Proof.
  intros data hint claim. unfold check_pruning, PruningHolds. cbv zeta.
  rewrite !andb_true_iff, !forallb_forall, Nat.eqb_eq.
  intros [[[[[_ Hkept] [Honce Hends]%are_rows_spec] Hsize] Hpairs] Halone]. split.
  - apply separated_rows. split; [easy |]. intros i j Hi Hj Hdiffer. apply Z.nlt_ge. intros Hclose.
    assert (H : In j (conflicts data hint claim i) \/ In i (conflicts data hint claim j)).
    { apply Nat.lt_gt_cases in Hdiffer as []; [right; rewrite apart_comm in Hclose | left];
        now apply too_close_complete. }
    apply Halone, Nat.eqb_eq, length_zero_iff_nil in Hi, Hj. rewrite Hi, Hj in H. now destruct H.
  - intros other [[Hother Hrange]%are_rows_spec Hfar]%separated_rows.
    destruct (one_dropped_from_each_pair other (matching claim)) as (dropped & Hlen & Hout & Hcount).
    { intros i j [Hdiffer%negb_true_iff%Nat.eqb_neq Hclose%Z.ltb_lt]%Hpairs%andb_prop [Hi Hj].
      specialize (Hfar i j Hi Hj Hdiffer). simpl in Hclose. lia. }
    enough (H : (length (dropped ++ other) <= length (seq 0 (row_count data)))%nat)
      by (rewrite app_length, seq_length in H; unfold label in *; lia).
    apply NoDup_incl_length.
    + apply no_dup_app. repeat split; [| easy..]. rewrite no_dup_by_counts in *.
      intros i. now rewrite Hcount.
    + intros i Hi. apply in_seq. split; [lia |]. apply in_app_or in Hi as [Hi%count_pos |]; [| auto].
      apply Hends, count_pos. specialize (Hcount i). unfold label in *. lia.
Qed.

Example a_largest_subset_and_one_that_is_not_separated :
  let data := Build_training 1 1 (Dense [[0]; [1]; [9]]) [7; 8; 8]%nat in
  map (fun kept => check_pruning data Uncut (Build_pruning L2 2 kept [(0, 1)] 0))%nat
      [[0; 2]; [0; 1]]%nat = [true; false].
Proof. reflexivity. Qed.
