(** * Merging the answers of several parts

    The rows are split into parts in any way. Each part is searched alone and sends back a short
    summary. These give the neighbours of the whole, and whether its outcome is determined. *)

From Coq Require Import Sorted.
From KNN Require Export KeyOrder.

(** A row as one query sees it: its exact distance, its id and its label. *)
Definition entry := (nat * nat * label)%type.

Definition distance_of (e : entry) : nat := fst (fst e).

Definition entries_of (D : dist_metric) (query : datapt) (rows : list (nat * row)) : list entry :=
  map (fun r => (D query (fst (snd r)), fst r, snd (snd r))) rows.

(** By distance, and then by id. The label decides only if an id is used twice. *)
Definition precedes (a b : entry) : bool :=
  let '(d, i, x) := a in
  let '(e, j, y) := b in
  (d <? e) || (d =? e) && ((i <? j) || (i =? j) && (x <=? y)).

Fixpoint first_entries_loop (x : entry) (sorted : list entry) : list entry :=
  match sorted with
  | y :: rest => if precedes x y then x :: sorted else y :: first_entries_loop x rest
  | [] => [x]
  end.

(** The first [K] entries by (distance, id), by insertion sort. *)
Definition first_entries (K : nat) (entries : list entry) : list entry :=
  firstn K (fold_right first_entries_loop [] entries).

Definition farthest (near : list entry) : nat := list_max (map distance_of near).

Definition labels_at (radius : nat) (entries : list entry) : list label :=
  map snd (filter (fun e => distance_of e =? radius) entries).

(** A part's first [K] entries, and the labels of all its entries that tie with the last of them. *)
Definition summary := (list entry * list label)%type.

Definition summarize (K : nat) (entries : list entry) : summary :=
  let near := first_entries K entries in (near, labels_at (farthest near) entries).

(** A part whose boundary is elsewhere has listed all that it has at the whole's boundary. *)
Definition ties_at (radius : nat) (s : summary) : list label :=
  if farthest (fst s) =? radius then snd s else labels_at radius (fst s).

Definition merge_summaries (K : nat) (summaries : list summary) : summary :=
  let near := first_entries K (concat (map fst summaries)) in
  (near, concat (map (ties_at (farthest near)) summaries)).

(** [is_determined], from a summary in place of the rows. *)
Definition summary_is_determined (K : nat) (s : summary) (outcome : option label) : bool :=
  let (near, tied) := s in
  if length near <? K then is_vote outcome (map snd near)
  else
    let inside := filter (fun e => distance_of e <? farthest near) near in
    is_forced (map snd inside) tied (K - length inside) outcome.

(** [s] is the summary of [entries]. Of its ties only each label's count matters. *)
Definition Summarizes (K : nat) (entries : list entry) (s : summary) : Prop :=
  fst s = fst (summarize K entries) /\
  forall c, count (snd s) c = count (snd (summarize K entries)) c.

(** ** The first K do not depend on the order of the entries, nor on those behind them *)

Local Notation insert := first_entries_loop.
Local Notation sort := (fold_right first_entries_loop []).

Lemma precedes_spec a b : precedes a b = true <->
  distance_of a < distance_of b \/ distance_of a = distance_of b /\
  (snd (fst a) < snd (fst b) \/ snd (fst a) = snd (fst b) /\ snd a <= snd b).
Proof.
  destruct a as [[d i] x], b as [[e j] y]. unfold precedes.
  now rewrite !orb_true_iff, !andb_true_iff, orb_true_iff, andb_true_iff,
    !Nat.ltb_lt, !Nat.eqb_eq, Nat.leb_le.
Qed.

Local Opaque precedes.

Lemma precedes_total a b : precedes a b = false -> precedes b a = true.
Proof. rewrite <- not_true_iff_false, !precedes_spec. lia. Qed.

Lemma precedes_antisym a b : precedes a b = true -> precedes b a = true -> a = b.
Proof.
  rewrite !precedes_spec. destruct a as [[d i] x], b as [[e j] y]. unfold distance_of. simpl.
  intros. now assert (d = e /\ i = j /\ x = y :> nat) as (-> & -> & ->) by lia.
Qed.

Lemma precedes_trans a b c : precedes a b = true -> precedes b c = true -> precedes a c = true.
Proof. rewrite !precedes_spec. lia. Qed.

Lemma insert_commutes a b l : insert a (insert b l) = insert b (insert a l).
Proof.
  assert (H : forall a b, precedes a b = true -> precedes b a = false ->
    insert a (insert b l) = insert b (insert a l)).
  { clear. intros a b Hab Hba. induction l as [| c l IH]; simpl; [now rewrite Hab, Hba |].
    destruct (precedes b c) eqn:Hbc.
    - rewrite (precedes_trans a b c) by easy. simpl. now rewrite Hab, Hba, Hbc.
    - destruct (precedes a c) eqn:Hac; simpl; now rewrite Hac, Hbc, ?Hba, ?IH. }
  destruct (precedes a b) eqn:Hab, (precedes b a) eqn:Hba; auto using eq_sym.
  - now rewrite (precedes_antisym a b).
  - apply precedes_total in Hab. congruence.
Qed.

Lemma first_entries_perm K l r : Permutation l r -> first_entries K l = first_entries K r.
Proof.
  intros H. unfold first_entries. f_equal.
  induction H; simpl; auto using insert_commutes; congruence.
Qed.

Lemma insert_perm x l : Permutation (x :: l) (insert x l).
Proof.
  induction l as [| y l IH]; simpl; [easy |].
  destruct (precedes x y); [easy | rewrite <- IH; apply perm_swap].
Qed.

Lemma sort_perm l : Permutation l (sort l).
Proof. induction l; simpl; [easy | rewrite <- insert_perm; auto]. Qed.

Lemma sort_sorted l : StronglySorted (fun a b => precedes a b = true) (sort l).
Proof.
  induction l as [| x l IH]; simpl; [constructor |].
  induction IH as [| y sorted Hsorted IH Hy]; simpl; [repeat constructor |].
  destruct (precedes x y) eqn:E; repeat constructor; auto.
  - eapply Forall_impl; [| exact Hy]. intros z. now apply precedes_trans.
  - rewrite <- insert_perm. constructor; [now apply precedes_total | easy].
Qed.

Lemma firstn_insert x : forall K l, firstn K (insert x l) = firstn K (insert x (firstn K l)).
Proof.
  induction K as [| K IH]; intros [| y l]; try easy. cbn [firstn insert].
  destruct (precedes x y); cbn [firstn]; [| now rewrite IH].
  change (y :: firstn K l) with (firstn (S K) (y :: l)).
  now rewrite firstn_firstn, Nat.min_l by lia.
Qed.

Lemma first_entries_twice K l : first_entries K (first_entries K l) = first_entries K l.
Proof.
  unfold first_entries. enough (sort (firstn K (sort l)) = firstn K (sort l)) as ->
    by now rewrite firstn_firstn, Nat.min_id.
  revert K. induction (sort_sorted l) as [| x sorted _ IH Hx]; intros [| K]; simpl; try easy.
  rewrite IH. destruct K, Hx as [| y rest Hy]; simpl; now rewrite ?Hy.
Qed.

(** An entry that is not among the first [K] of its part is not among the first [K] of more. *)
Lemma first_entries_app K a b :
  first_entries K (a ++ first_entries K b) = first_entries K (a ++ b).
Proof.
  induction a as [| x a IH]; [apply first_entries_twice |].
  unfold first_entries in *. simpl. now rewrite firstn_insert, IH, <- firstn_insert.
Qed.

(** The first [K] by (distance, id) of each part's first [K] are the first [K] of the whole. *)
Theorem merge_first_entries : forall K whole parts, Permutation whole (concat parts) ->
  first_entries K (concat (map (first_entries K) parts)) = first_entries K whole.
Proof.
  intros K whole parts ->%(first_entries_perm K). induction parts as [| part parts IH]; [easy |].
  simpl. rewrite <- first_entries_app, IH, first_entries_app.
  rewrite (first_entries_perm _ _ _ (Permutation_app_comm _ _)), first_entries_app.
  apply first_entries_perm, Permutation_app_comm.
Qed.

(** Where ids rise with position, gaps allowed, the first entries are those of [nearest_rows]. *)
Theorem first_entries_nearest_rows : forall D K rows query,
  StronglySorted (fun a b => fst a < fst b) rows ->
  exists near, incl near rows /\
    first_entries K (entries_of D query rows) = entries_of D query near /\
    map snd near = nearest_rows D K (map snd rows) query.
Proof.
  intros D K rows query Hrising. set (key := fun r : nat * row => D query (fst (snd r))).
  exists (firstn K (sort_by key rows)). repeat split.
  - intros r. apply in_left_part with (skipn K (sort_by key rows)).
    rewrite firstn_skipn. apply sort_by_perm.
  - unfold first_entries, entries_of. rewrite <- firstn_map. f_equal.
    induction Hrising as [| r rows _ IH Hr]; simpl; [easy |]. rewrite IH. clear IH.
    rewrite (sort_by_perm key rows) in Hr. induction Hr as [| s sorted Hs _ IH]; simpl; [easy |].
    rewrite IH. replace (precedes _ _) with (key r <=? key s); [now destruct (_ <=? _) |].
    apply eq_true_iff_eq. rewrite precedes_spec, Nat.leb_le.
    unfold distance_of, key, row in *. simpl. lia.
  - unfold nearest_rows. now rewrite sort_by_map, firstn_map.
Qed.

(** ** The boundary of the whole is no farther out than that of a part with K entries *)

Lemma first_entries_nearest K l : IsNearest distance_of K l (first_entries K l).
Proof.
  unfold first_entries. split; [now rewrite firstn_length, <- sort_perm |].
  exists (skipn K (sort l)). split; [| apply ascending_app]; rewrite firstn_skipn.
  - apply sort_perm.
  - induction (sort_sorted l) as [| x sorted _ IH Hx]; constructor; [easy |].
    eapply Forall_impl; [| exact Hx]. intros y ?%precedes_spec. lia.
Qed.

Lemma farthest_le near r : farthest near <= r <-> forall e, In e near -> distance_of e <= r.
Proof. unfold farthest. now rewrite list_max_le, Forall_map, Forall_forall. Qed.

Lemma farthest_attained near : near <> [] -> exists e, In e near /\ distance_of e = farthest near.
Proof.
  unfold farthest. induction near as [| x [| y near] IH]; intros H; [easy | |].
  - exists x. simpl. split; [auto | lia].
  - destruct IH as (e & He & E); [easy |]. simpl in *.
    destruct (le_lt_dec (distance_of x) (distance_of e)); [exists e | exists x]; split; auto; lia.
Qed.

(** Where a distance is at least that of the last neighbour, all the neighbours are within it. *)
Lemma enough_within_farthest K l near : IsNearest distance_of K l near ->
  length near <= length (filter (fun e => distance_of e <=? farthest near) l).
Proof.
  intros (_ & far & Hsplit & _). rewrite (filter_length_app _ _ _ _ Hsplit), filter_all; [lia |].
  intros e He. apply Nat.leb_le. revert e He. now apply farthest_le.
Qed.

Lemma few_before_farthest K l near (f : entry -> bool) : IsNearest distance_of K l near ->
  near <> [] -> (forall e, f e = true -> distance_of e < farthest near) ->
  Permutation (filter f l) (filter f near) /\ length (filter f near) < length near.
Proof.
  intros (_ & far & Hsplit & Hle) (e & He & E)%farthest_attained Hf. split.
  - rewrite (filter_perm _ _ _ Hsplit), filter_app, (filter_none _ far), app_nil_r; [easy |].
    intros b ?%(Hle e b He). apply not_true_iff_false. intros ?%Hf. lia.
  - apply filter_length_lt with e; [easy |]. apply not_true_iff_false. intros ?%Hf. lia.
Qed.

Lemma ties_at_correct K whole part others s c :
  Permutation whole (part ++ others) -> Summarizes K part s ->
  let radius := farthest (first_entries K whole) in
  count (ties_at radius s) c = count (labels_at radius part) c.
Proof.
  intros Hwhole [Hnear Htied] radius. unfold ties_at. rewrite Hnear. simpl in *.
  destruct (Nat.eqb_spec (farthest (first_entries K part)) radius) as [<- | Hother];
    [apply Htied |].
  pose proof (first_entries_nearest K part) as Hpart. set (near := first_entries K part) in *.
  pose proof (enough_within_farthest _ _ _ Hpart) as Henough.
  destruct Hpart as (Hlen & far & Hsplit & Hle). apply count_perm, Permutation_map.
  rewrite (filter_perm _ _ _ Hsplit), filter_app, (filter_none _ far), app_nil_r; [easy |].
  (* Were an unlisted entry at [radius], the part would have K entries strictly inside it. *)
  intros b Hb. apply Nat.eqb_neq. intros E.
  assert (farthest near <= distance_of b) by (apply farthest_le; auto).
  pose proof (first_entries_nearest K whole) as Hall.
  destruct (few_before_farthest _ _ _ (fun e => distance_of e <=? farthest near) Hall)
    as [Hsame%Permutation_length Hfew].
  - intros Hempty. unfold radius in *. rewrite Hempty in *. change (farthest []) with 0 in *. lia.
  - intros e ?%Nat.leb_le. fold radius. lia.
  - rewrite (filter_length_app _ _ _ _ Hwhole) in Hsame. destruct Hall as [Hall _].
    apply Permutation_length in Hsplit. rewrite app_length in Hsplit.
    destruct far; [easy | simpl in Hsplit; lia].
Qed.

(** Merging the parts' summaries gives the summary of the whole, with its count of each label at
    the K-th distance. So merged summaries can be merged again, in any grouping. *)
Theorem merge_summaries_correct : forall K whole parts summaries,
  Permutation whole (concat parts) -> Forall2 (Summarizes K) parts summaries ->
  Summarizes K whole (merge_summaries K summaries).
Proof.
  intros K whole parts summaries Hwhole Hparts. unfold merge_summaries.
  assert (map fst summaries = map (first_entries K) parts) as ->.
  { clear Hwhole. induction Hparts as [| part s ? ? [Hs _] _ IH]; simpl; now rewrite ?Hs, ?IH. }
  rewrite (merge_first_entries K whole) by easy. split; [easy |]. intros c. simpl.
  unfold labels_at. rewrite (count_perm _ _ c (Permutation_map snd (filter_perm _ _ _ Hwhole))).
  assert (exists others, Permutation whole (concat parts ++ others)) as [others H]
    by (exists []; now rewrite app_nil_r).
  clear Hwhole. revert others H. induction Hparts as [| part s parts ? Hs _ IH]; [easy |].
  simpl. intros others H. rewrite filter_app, map_app, !count_app. f_equal.
  - apply ties_at_correct with (concat parts ++ others); [now rewrite app_assoc | easy].
  - apply (IH (part ++ others)). rewrite H. rearrange.
Qed.

(** ** A summary is enough for [is_determined] *)

Lemma is_forced_counts inside inside' tied tied' seats outcome :
  Permutation inside inside' -> (forall c, count tied c = count tied' c) -> seats <= length tied' ->
  is_forced inside tied seats outcome = is_forced inside' tied' seats outcome.
Proof.
  intros Hinside Htied Hseats.
  destruct (complete_bag tied' tied) as [rest Hrest%Permutation_length].
  { intros c. now rewrite Htied. }
  rewrite app_length in Hrest. apply eq_true_iff_eq. rewrite !is_forced_spec by lia.
  unfold Seating. setoid_rewrite Htied.
  split; intros H chosen Hvote%H; eapply vote_perm; try exact Hvote; now rewrite Hinside.
Qed.

Lemma filter_entries_of (f : nat -> bool) D query rows :
  map snd (filter (fun e => f (distance_of e)) (entries_of D query rows)) =
  map snd (filter (fun r : row => f (D query (fst r))) (map snd rows)).
Proof.
  unfold distance_of. induction rows as [| [i [p c]] rows IH]; simpl; [easy |].
  destruct (f _); simpl; now rewrite IH.
Qed.

(** The parts' first [K] and their counts of boundary ties give the [is_determined] of the whole. *)
Theorem merge_is_determined : forall D K rows query parts summaries outcome, 0 < K ->
  Permutation (entries_of D query rows) (concat parts) -> Forall2 (Summarizes K) parts summaries ->
  summary_is_determined K (merge_summaries K summaries) outcome =
  is_determined D K (map snd rows) query outcome.
Proof.
  intros * HK Hwhole Hparts. destruct (merge_summaries_correct _ _ _ _ Hwhole Hparts) as [E Htied].
  destruct (merge_summaries K summaries) as [near tied]. simpl in *. rewrite <- E in Htied.
  pose proof (first_entries_nearest K (entries_of D query rows)) as Hnear. rewrite <- E in Hnear.
  assert (Hlen : length near = Nat.min K (length (map snd rows)))
    by (destruct Hnear as [-> _]; unfold entries_of; now rewrite !map_length).
  clear E Hwhole Hparts. apply eq_true_iff_eq. rewrite is_determined_spec by easy.
  unfold Determined, IsNearestSet. destruct (Nat.ltb_spec (length near) K).
  - apply nearest_of_few, (Permutation_map snd) in Hnear;
      [| unfold entries_of; rewrite map_length in *; unfold entry, row in *; lia].
    assert (Hall : Permutation (map snd (map snd rows)) (map snd near))
      by (unfold entries_of in Hnear; now rewrite map_map in *).
    rewrite is_vote_spec. split.
    + intros Hvote other Hother%nearest_of_few; [| lia].
      eapply vote_perm; [| exact Hvote]. now rewrite <- Hall, Hother.
    + intros Hvote. eapply vote_perm; try exact Hall. apply Hvote, nearest_of_few; [lia | easy].
  - pose proof (enough_within_farthest _ _ _ Hnear) as Henough.
    destruct (few_before_farthest _ _ _ (fun e => distance_of e <? farthest near) Hnear)
      as [Hinside%(Permutation_map snd) Hfew];
      [intros ->; simpl in *; lia | intros e; apply Nat.ltb_lt |].
    unfold labels_at in Htied. set (radius := farthest near) in *.
    rewrite (filter_entries_of (fun d => d <? radius)) in Hinside.
    rewrite (filter_entries_of (fun d => d =? radius)) in Htied.
    pose proof (f_equal (@length _) (filter_entries_of (fun d => d <=? radius) D query rows))
      as Hwithin. rewrite !map_length in Hwithin.
    pose proof (Permutation_length Hinside) as Hsame. rewrite !map_length in Hsame.
    set (key := fun r : row => D query (fst r)).
    assert (length (filter (fun r => key r <? radius) (map snd rows)) < K /\
            K <= length (filter (fun r => key r <=? radius) (map snd rows))) as [Hlt Hge]
      by (unfold key, entry, row in *; lia).
    pose proof (within_length key _ _ _ Hlt Hge (map snd rows)) as Hzones.
    rewrite <- (forced_iff_all_agree key _ _ _ Hlt Hge). apply eq_iff_eq_true.
    erewrite is_forced_counts; [| symmetry; exact Hinside | exact Htied |]; rewrite ?map_length.
    + f_equal. unfold key, entry, row in *. lia.
    + unfold key, entry, row in *. lia.
Qed.

(** Neither part lists the row labelled 8, but its count shows that the choice matters. *)
Example an_unlisted_tie_counts :
  let merged := merge_summaries 1 (map (summarize 1) [[(5, 1, 7); (5, 2, 8)]; [(5, 0, 7)]]) in
  merged = ([(5, 0, 7)], [7; 8; 7]) /\ summary_is_determined 1 merged (Some 7) = false.
Proof. easy. Qed.
