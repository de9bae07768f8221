(** * The checker of prunings

    The kept rows are divided as the layout says, and each part takes along only the rows of
    lower classes that may be too close to it. A separated subset must drop a row of each
    pair of the matching, which bounds its size as in [matching_bound]. *)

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

(** Row [i] is at [place i], which is [along axis i] on one axis. Two rows are too close if they are
    less than [limit] apart, and then they are less than [reach] apart on every axis. *)
Section Conflicts.
  Variables (place : nat -> list Z) (along : nat -> nat -> Z) (class_of : nat -> label).
  Variables (m : metric) (limit reach : Z).

  (** The [others] that this axis and the classes leave a chance of a conflict with [rows]. *)
  Definition in_reach (axis : nat) (rows others : list nat) : list nat :=
    let at_ := along axis in
    let xs := map at_ rows in
    let low := fold_left Z.min xs (nth 0 xs 0) - reach in
    let high := fold_left Z.max xs (nth 0 xs 0) + reach in
    let top := maximum (map (fun i => Z.of_nat (class_of i)) rows) in
    filter (fun j => (low <? at_ j) && (at_ j <? high) && (Z.of_nat (class_of j) <? top)) others.

  (** The [rows] that are too close to one of the [others] with a lower label. *)
  Definition too_close (rows others : list nat) : list nat :=
    let around := box_around place rows in
    let near := filter (fun j => apart_from_box m 1 (place j) around <? limit) others in
    let lower := cached (fun c => map place (filter (fun j => class_of j <? c)%nat near)) in
    filter (fun i => let v := place i in
                     existsb (is_close m limit (firstn 8 v) v) (lower (class_of i))) rows.

  (** Those of the first part that has any. *)
  Fixpoint first_too_close (hint : layout) (rows others : list nat) : list nat :=
    if (length others =? 0)%nat then [] else
    match hint with
    | Uncut => too_close rows others
    | Cut axis threshold below above =>
        let at_ := along axis in
        let sides := group (fun i => if at_ i <? threshold then 0%nat else 1%nat) rows in
        let found := first_too_close below (sides 0%nat) (in_reach axis (sides 0%nat) others) in
        if (length found =? 0)%nat
        then first_too_close above (sides 1%nat) (in_reach axis (sides 1%nat) others)
        else found
    end.
End Conflicts.

(** Some kept rows that are too close to a kept row of another class, if there are any. *)
Definition conflicts (data : training) (hint : layout) (claim : pruning) : list nat :=
  let m := metric_of (separated_in claim) in
  let place := cached (numerators data) in
  let along := cached (fun axis => cached (fun i => nth axis (place i) 0)) in
  let class_of := cached (label_of data) in
  first_too_close place along class_of m
    (least_size data m (separation claim)) (least_size data Chebyshev (separation claim))
    hint (filter (fun i => 0 <? class_of i)%nat (kept claim)) (kept claim).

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
  forallb (is_conflict data claim) pairs && (length (conflicts data hint claim) =? 0)%nat.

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

Lemma apart_on_axis m : forall axis v w, length v = length w ->
  term m (nth axis v 0 - nth axis w 0) <= apart m v w.
Proof.
  unfold apart. intros axis v. revert axis.
  induction v as [| a v IH]; intros axis [| b w] [=]; [now destruct axis, m |].
  cbn [map2]. rewrite size_cons. pose proof (size_nonnegative m (map2 Z.sub v w)).
  destruct axis as [| axis]; cbn [nth]; [destruct m; lia |].
  specialize (IH axis w ltac:(easy)). pose proof (Z.square_nonneg (a - b)).
  destruct m; cbn [term] in *; lia.
Qed.

Lemma least_size_le data m r s : least_size data m r <= s <->
  Qnum (as_score m (2 * r)) * Zpos (unit_of m (scale data) (width data))
  <= s * Zpos (Qden (as_score m (2 * r))).
Proof.
  unfold least_size. cbv zeta. destruct (as_score m (2 * r)) as [n d]. cbn [Qnum Qden].
  generalize (unit_of m (scale data) (width data)). intros u.
  pose proof (Z.div_mod (- n * Zpos u) (Zpos d)).
  pose proof (Z.mod_pos_bound (- n * Zpos u) (Zpos d)). nia.
Qed.

(** A gap of 2r on one axis is enough in every norm. *)
Lemma far_on_one_axis data p r gap :
  least_size data Chebyshev r <= Z.abs gap -> least_size data (metric_of p) r <= term (metric_of p) gap.
Proof.
  destruct p; [| easy..]. rewrite !least_size_le. cbn [metric_of as_score unit_of term].
  destruct (2 * r)%Q as [n d]. unfold signed_square, Qmult, Qabs. cbn [Qnum Qden].
  rewrite <- (Z.abs_square gap), !Pos2Z.inj_mul. intros H.
  destruct (Z.le_gt_cases n 0); [transitivity 0; nia |].
  apply Z.square_le_mono_nonneg in H; [rewrite (Z.abs_eq n) |]; lia.
Qed.

Lemma far_enough data p r i j : let m := metric_of p in
  (as_score m (2 * r) <= score m (point data i) (point data j))%Q <->
  least_size data m r <= apart m (numerators data i) (numerators data j).
Proof.
  intros m. assert (Hm : goes_by_gaps m = true) by now destruct p.
  unfold point. rewrite (score_over _ _ _ _ _ Hm (over_same _ _)).
  replace (unit_of m _ _) with (unit_of m (scale data) (width data)) by now destruct p.
  now rewrite least_size_le.
Qed.

Lemma fold_bounds : forall xs start x, start <= x <= start \/ In x xs ->
  fold_left Z.min xs start <= x <= fold_left Z.max xs start.
Proof.
  enough (H : forall xs a b x, a <= x <= b \/ In x xs ->
            fold_left Z.min xs a <= x <= fold_left Z.max xs b) by auto.
  induction xs as [| y xs IH]; intros a b x H; simpl in *; [tauto |].
  apply IH. destruct H as [| [|]]; [left; lia.. | now right].
Qed.

Lemma le_maximum xs x : In x xs -> x <= maximum xs.
Proof. induction xs; simpl; [easy |]. intros [| ?%IHxs]; lia. Qed.

Section Found.
  Variables (place : nat -> list Z) (along : nat -> nat -> Z) (class_of : nat -> label).
  Variables (m : metric) (limit reach : Z) (i j : nat).
  Hypothesis Hclass : (class_of j < class_of i)%nat.
  Hypothesis Hclose : apart m (place i) (place j) < limit.
  Hypothesis Hreach : forall axis, Z.abs (along axis i - along axis j) < reach.

  Lemma stays_in_reach axis rows others :
    In i rows -> In j others -> In j (in_reach along class_of reach axis rows others).
  Proof.
    intros Hi Hj. apply filter_In. split; [easy |]. rewrite !andb_true_iff, !Z.ltb_lt.
    pose proof (fold_bounds _ (nth 0 (map (along axis) rows) 0) _ (or_intror (in_map (along axis) _ _ Hi))).
    pose proof (le_maximum _ _ (in_map (fun i => Z.of_nat (class_of i)) _ _ Hi)).
    specialize (Hreach axis). cbv beta in *. lia.
  Qed.

  Lemma too_close_complete rows others :
    In i rows -> In j others -> In i (too_close place class_of m limit rows others).
  Proof.
    intros Hi Hj. apply filter_In. split; [easy |]. apply existsb_exists. exists (place j).
    pose proof (apart_front m 8 (place i) (place j)).
    pose proof (apart_from_box_le m 1 (place j) _ _ (box_around_encloses place _ _ Hi)) as Hbox.
    change (stretch 1 (place i)) with (place i) in Hbox. rewrite (apart_comm m (place j)) in Hbox.
    unfold is_close, cached. split.
    - apply in_map. rewrite !filter_In, Nat.ltb_lt, Z.ltb_lt. intuition lia.
    - rewrite andb_true_iff, !Z.ltb_lt. lia.
  Qed.

  Lemma first_too_close_complete hint : forall rows others, In i rows -> In j others ->
    first_too_close place along class_of m limit reach hint rows others <> [].
  Proof.
    induction hint as [| axis threshold below IHbelow above IHabove]; intros rows others Hi Hj;
      cbn [first_too_close]; (replace (length others =? 0)%nat with false by now destruct others).
    - intros E. pose proof (too_close_complete _ _ Hi Hj) as H. now rewrite E in H.
    - rewrite (two_sides (fun i => along axis i <? threshold) rows) in Hi.
      destruct (first_too_close _ _ _ _ _ _ below _ _) eqn:E; [| easy].
      apply in_app_or in Hi as [Hi | Hi]; [now apply IHbelow in E; [| | apply stays_in_reach] |].
      apply IHabove; [| apply stays_in_reach]; easy.
  Qed.
End Found.

Lemma conflicts_complete data hint claim i j : let m := metric_of (separated_in claim) in
  length (numerators data i) = length (numerators data j) ->
  In i (kept claim) -> In j (kept claim) -> (label_of data j < label_of data i)%nat ->
  apart m (numerators data i) (numerators data j) < least_size data m (separation claim) ->
  conflicts data hint claim <> [].
Proof.
  intros m Hlength Hi Hj Hclass Hclose. unfold conflicts, cached.
  apply (first_too_close_complete _ _ _ _ _ _ i j); try easy.
  - intros axis. apply Z.nle_gt. intros Hfar%(far_on_one_axis _ (separated_in claim)).
    pose proof (apart_on_axis m axis _ _ Hlength). subst m. lia.
  - apply filter_In. split; [easy |]. apply Nat.ltb_lt. lia.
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
  (* Idea: the search for conflicts misses none, so the kept rows are separated. Any other separated
     subset lacks an end of each matched pair, as in [matching_bound]. *)
  intros data hint claim. unfold check_pruning, PruningHolds. cbv zeta.
  rewrite !andb_true_iff, !forallb_forall, !Nat.eqb_eq, length_zero_iff_nil.
  intros [[[[[Hdata Hkept] [Honce Hends]%are_rows_spec] Hsize] Hpairs] Hnone]. split.
  - apply separated_rows. split; [easy |]. intros i j Hi Hj Hdiffer. apply Z.nlt_ge. intros Hclose.
    apply are_rows_spec in Hkept as [_ Hrange].
    assert (Hlength : length (numerators data i) = length (numerators data j))
      by (rewrite !numerators_length; auto).
    apply Nat.lt_gt_cases in Hdiffer as []; [rewrite apart_comm in Hclose |];
      revert Hnone; eapply conflicts_complete; try exact Hclose; easy.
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
