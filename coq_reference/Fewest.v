(** * The fewest rows that decide a vote

    A row is known by its id. [distance] and [label_of] are any functions of the ids, so nothing
    here depends on the metric: only the order that it gives the rows matters. *)

From Coq Require Import Sorted.
From KNN Require Export Poisoning.

(** The labels of the first [K] rows. [ranked] lists the ids, nearest first. *)
Definition first_votes (label_of : nat -> label) (K : nat) (ranked : list nat) : list label :=
  map label_of (firstn K ranked).

(** The first [r] rows that have the label [c]. *)
Definition first_of_class (label_of : nat -> label) (r : nat) (ranked : list nat) (c : label) :=
  firstn r (filter (fun i => c =? label_of i) ranked).

(** The [r] nearest rows of [c], for the least [r] at which the first [K + r] rows give [c] a lead
    of at most [r]. *)
Definition fewest_removals (label_of : nat -> label) (K : nat) (ranked : list nat) (c : label) :=
  let is_enough r := vote_lead (first_votes label_of (K + r) ranked) c <=? r in
  option_map (fun r => first_of_class label_of r ranked c)
    (find is_enough (seq 0 (S (length ranked) - K))).

(** The nearest rows of [c], as many as half its lead, rounded up. *)
Definition fewest_relabelings (label_of : nat -> label) (K : nat) (ranked : list nat) (c : label) :=
  first_of_class label_of ((vote_lead (first_votes label_of K ranked) c + 1) / 2) ranked c.

Notation among chosen i := (existsb (Nat.eqb i) chosen).
Notation without gone ids := (filter (fun i => negb (among gone i)) ids).

(** [c] wins the vote of the first [K] of these rows, by distance and then by position. *)
Definition Wins (distance : nat -> nat) (label_of : nat -> label) (K : nat) (ids : list nat)
    (c : label) : Prop :=
  IsPlurality c (first_votes label_of K (sort_by distance ids)).

(** Without the rows [gone] there are still [K] to vote, and [c] loses or ties. *)
Definition RemovalDefeats (distance : nat -> nat) (label_of : nat -> label) (K : nat)
    (ids : list nat) (c : label) (gone : list nat) : Prop :=
  K <= length (without gone ids) /\ ~ Wins distance label_of K (without gone ids) c.

(** No rival of [c] has more votes than [d]. If [c] has them all, [d] is any other label. *)
Definition IsRunnerUp (votes : list label) (c d : label) : Prop :=
  d <> c /\ forall x, x <> c -> count votes x <= count votes d.

(** ** Lists *)

Lemma among_spec chosen i : reflect (In i chosen) (among chosen i).
Proof.
  apply iff_reflect. rewrite existsb_exists. setoid_rewrite Nat.eqb_eq.
  split; [eauto | now intros (? & ? & ->)].
Qed.

Lemma in_without gone ids i : In i (without gone ids) <-> In i ids /\ ~ In i gone.
Proof. rewrite filter_In. now destruct (among_spec gone i). Qed.

Lemma few_among chosen ids :
  NoDup ids -> length (filter (fun i => among chosen i) ids) <= length chosen.
Proof.
  intros. apply NoDup_incl_length; [now apply NoDup_filter |].
  intros i [_ ?]%filter_In. now destruct (among_spec chosen i).
Qed.

Lemma distinct_app (a b : list nat) :
  NoDup (a ++ b) -> NoDup a /\ forall i, In i a -> ~ In i b.
Proof.
  induction a as [| x a IH]; simpl; [now split; [constructor |] |].
  intros [Hx [Ha Hb]%IH]%NoDup_cons_iff. rewrite in_app_iff in Hx.
  split; [constructor; tauto | intros i [<- | ?]; auto].
Qed.

Lemma distinct_firstn n (l : list nat) : NoDup l -> NoDup (firstn n l).
Proof. rewrite <- (firstn_skipn n l) at 1. now intros []%distinct_app. Qed.

Lemma split_off gone : forall ids, NoDup gone -> NoDup ids -> incl gone ids ->
  Permutation ids (gone ++ without gone ids).
Proof.
  intros ids Hgone Hids Hincl.
  transitivity (filter (fun i => among gone i) ids ++ without gone ids).
  - clear. induction ids as [| i ids IH]; simpl; [easy |].
    destruct (among gone i); simpl; auto using Permutation_cons_app.
  - apply Permutation_app_tail, NoDup_Permutation; auto using NoDup_filter.
    intros i. rewrite filter_In. specialize (Hincl i).
    destruct (among_spec gone i); intuition easy.
Qed.

Lemma find_least test : forall n start,
  match find test (seq start n) with
  | Some r => r < start + n /\ test r = true /\ forall s, start <= s < r -> test s = false
  | None => forall s, start <= s < start + n -> test s = false
  end.
Proof.
  induction n as [| n IH]; intros start; simpl; [lia |]. specialize (IH (S start)).
  destruct (test start) eqn:E; [repeat split; easy || lia |].
  destruct (find _ _); [destruct IH as (? & ? & IH); repeat split; [lia | easy |] |];
    intros s Hs; (destruct (Nat.eq_dec start s) as [<- |]; [easy | apply IH; lia]).
Qed.

(** The rows that remain are ranked as before. *)
Lemma sort_by_filter {A} (key : A -> nat) keep l :
  sort_by key (filter keep l) = filter keep (sort_by key l).
Proof.
  induction l as [| x l IH]; [easy |]. simpl.
  transitivity (if keep x then sort_by_loop key x (filter keep (sort_by key l))
                else filter keep (sort_by key l)); [destruct (keep x); simpl; congruence |].
  clear IH. induction (sort_by_ascending key l) as [| y sorted _ IH Hy]; simpl; [easy |].
  destruct (key x <=? key y) eqn:E; simpl; rewrite <- ?IH;
    destruct (keep x), (keep y); simpl; rewrite ?E; try easy.
  apply Nat.leb_le in E. apply (incl_Forall (incl_filter keep sorted)) in Hy.
  destruct Hy as [| z]; simpl; [easy |]. destruct (Nat.leb_spec (key x) (key z)); [easy | lia].
Qed.

(** ** The lead is over a runner-up *)

Lemma runner_up_exists votes c : exists d, IsRunnerUp votes c d.
Proof.
  assert (forall rivals, exists d, d <> c /\
    forall x, In x rivals -> x <> c -> count votes x <= count votes d) as Hbest.
  { induction rivals as [| y rivals (d & Hd & IH)]; [exists (S c); now split; [lia |] |].
    destruct (Nat.eq_dec y c), (le_lt_dec (count votes y) (count votes d));
      [exists d .. | exists y]; (split; [easy |]); intros x [<- | Hx] Hc;
      try specialize (IH x Hx Hc); easy || lia. }
  destruct (Hbest votes) as (d & Hd & Hmost). exists d. split; [easy |].
  intros x Hx. specialize (Hmost x). rewrite count_pos in Hmost. lia.
Qed.

Lemma lead_over_runner_up votes c d :
  IsRunnerUp votes c d -> vote_lead votes c = count votes c - count votes d.
Proof.
  intros [Hd Hmost]. apply Nat.le_antisymm; [now apply vote_lead_spec |].
  apply Nat.sub_le_mono_l, list_max_le, Forall_forall. intros ? (x & <- & _)%in_map_iff.
  destruct (Nat.eqb_spec x c); [lia | auto].
Qed.

Section Ranked.
  Variables (label_of : nat -> label) (c : label).
  Notation votes := (first_votes label_of).

  Lemma count_of_class ids x :
    count (map label_of ids) x = length (filter (fun i => x =? label_of i) ids).
  Proof.
    induction ids as [| i ids IH]; [easy |]. simpl. rewrite count_cons, IH.
    now destruct (x =? label_of i).
  Qed.

  (** If [c] has [r] of the first [n] votes, then those are its first [r] rows. *)
  Lemma first_of_class_spec ranked n r : NoDup ranked -> r <= count (votes n ranked) c ->
    let chosen := first_of_class label_of r ranked c in
    length chosen = r /\ (forall i, In i chosen -> label_of i = c) /\
    Permutation (firstn n ranked) (chosen ++ without chosen (firstn n ranked)).
  Proof.
    intros Hdistinct Hr chosen. unfold first_votes in Hr. rewrite count_of_class in Hr.
    set (theirs := filter _ (firstn n ranked)) in Hr.
    assert (E : chosen = firstn r theirs).
    { unfold chosen, first_of_class. rewrite <- (firstn_skipn n ranked), filter_app, firstn_app.
      fold theirs. replace (r - length theirs) with 0 by lia. apply app_nil_r. }
    assert (Hin : forall i, In i chosen -> In i (firstn n ranked) /\ c = label_of i).
    { intros i Hi. rewrite <- Nat.eqb_eq. apply (filter_In (fun i => c =? label_of i)).
      fold theirs. rewrite <- (firstn_skipn r theirs), <- E. auto with datatypes. }
    split; [now rewrite E, firstn_length_le |]. split; [now intros i []%Hin |].
    apply split_off; [| now apply distinct_firstn | now intros i []%Hin].
    now apply distinct_firstn, NoDup_filter.
  Qed.

  Lemma count_alike (f : nat -> label) ids d x : (forall i, In i ids -> f i = d) ->
    count (map f ids) x = if x =? d then length ids else 0.
  Proof.
    induction ids as [| i ids IH]; simpl; intros H; [now destruct (x =? d) |].
    rewrite count_cons, IH, H by auto. now destruct (x =? d).
  Qed.

  (** ** Removing *)

  (** After [r] removals, the voters are the first [K + r] rows but for at most [r]. *)
  Lemma voters_after_removal keep x : forall ranked K,
    let r := length (filter (fun i => negb (keep i)) ranked) in
    count (votes K (filter keep ranked)) x <= count (votes (K + r) ranked) x
      <= count (votes K (filter keep ranked)) x + r.
  Proof.
    unfold first_votes. induction ranked as [| i ranked IH]; intros K; cbn [filter].
    - rewrite !firstn_nil. lia.
    - destruct (keep i); cbn [negb length]; [destruct K as [| K] |].
      + split; [apply Nat.le_0_l |]. rewrite count_le_length, map_length. apply firstn_le_length.
      + specialize (IH K). simpl in *. rewrite !count_cons. lia.
      + specialize (IH K). rewrite Nat.add_succ_r. simpl in *. rewrite count_cons.
        destruct (x =? label_of i); lia.
  Qed.

  Lemma removals_needed K ranked gone : NoDup ranked ->
    K <= length (without gone ranked) -> ~ IsPlurality c (votes K (without gone ranked)) ->
    exists r, r <= length gone /\ K + r <= length ranked /\ vote_lead (votes (K + r) ranked) c <= r.
  Proof.
    intros Hdistinct%(few_among gone) Henough Hlost.
    pose proof (filter_length_split (fun i => among gone i) ranked) as Hsplit.
    pose proof (filter_length_split (fun i => negb (among gone i)) ranked) as Hkept.
    pose proof (fun x => voters_after_removal (fun i => negb (among gone i)) x ranked K) as Hvoters.
    cbv beta zeta in *. set (r := length (filter (fun i => negb (negb _)) _)) in *.
    exists r. repeat split; [lia .. |]. apply Nat.nlt_ge. contradict Hlost.
    apply plurality_by_counts. intros d Hd%(vote_lead_spec (votes (K + r) ranked)).
    pose proof (Hvoters c). pose proof (Hvoters d). lia.
  Qed.

  Lemma removals_suffice K ranked r : NoDup ranked -> K + r <= length ranked ->
    vote_lead (votes (K + r) ranked) c <= r <= count (votes (K + r) ranked) c ->
    let gone := first_of_class label_of r ranked c in
    length gone = r /\ K <= length (without gone ranked) /\
    ~ IsPlurality c (votes K (without gone ranked)).
  Proof.
    intros Hdistinct Henough [Hlead Hr] gone.
    destruct (first_of_class_spec _ _ _ Hdistinct Hr) as (Hlen & Hclass & Hsplit).
    fold gone in Hlen, Hclass, Hsplit. clearbody gone.
    set (voters := without gone (firstn (K + r) ranked)) in *.
    assert (HK : length voters = K).
    { apply Permutation_length in Hsplit. rewrite firstn_length, app_length in Hsplit. lia. }
    rewrite <- (firstn_skipn (K + r) ranked), filter_app, app_length. fold voters.
    repeat split; [lia .. |]. unfold first_votes.
    rewrite firstn_app, HK, Nat.sub_diag, app_nil_r, firstn_all2 by lia.
    destruct (runner_up_exists (votes (K + r) ranked) c) as [d Hd].
    rewrite (lead_over_runner_up _ _ _ Hd) in Hlead. unfold first_votes in Hlead.
    rewrite !(count_perm _ _ _ (Permutation_map label_of Hsplit)), map_app, !count_app,
      !(count_alike _ _ _ _ Hclass), Nat.eqb_refl in Hlead.
    intros [_ Hwins]. destruct Hd as [Hd _]. specialize (Hwins d Hd).
    destruct (Nat.eqb_spec d c); lia.
  Qed.

  (** ** Relabelling *)

  Lemma votes_after_relabeling relabeled changed voters :
    (forall i, ~ In i changed -> relabeled i = label_of i) ->
    CountsWithin (length (filter (fun i => among changed i) voters))
      (map label_of voters) (map relabeled voters).
  Proof.
    intros Hsame x. induction voters as [| i voters IH]; [easy |]. simpl. rewrite !count_cons.
    destruct (among_spec changed i) as [| ->%Hsame]; [| lia].
    destruct (x =? label_of i), (x =? relabeled i); simpl; lia.
  Qed.

  Lemma relabelings_needed K ranked relabeled changed : NoDup ranked ->
    (forall i, ~ In i changed -> relabeled i = label_of i) ->
    ~ IsPlurality c (first_votes relabeled K ranked) ->
    vote_lead (votes K ranked) c <= 2 * length changed.
  Proof.
    intros Hfew%(distinct_firstn K)%(few_among changed)
      Hwithin%(votes_after_relabeling _ _ (firstn K ranked)) Hlost.
    apply Nat.nlt_ge. contradict Hlost. apply plurality_by_counts.
    intros d Hd%(vote_lead_spec (votes K ranked)).
    pose proof (Hwithin c). pose proof (Hwithin d). unfold first_votes in *. lia.
  Qed.

  Lemma relabelings_suffice K ranked r d : NoDup ranked -> IsRunnerUp (votes K ranked) c d ->
    vote_lead (votes K ranked) c <= 2 * r -> r <= count (votes K ranked) c ->
    let changed := first_of_class label_of r ranked c in
    ~ IsPlurality c (first_votes (fun i => if among changed i then d else label_of i) K ranked).
  Proof.
    intros Hdistinct Hd Hlead Hr changed [_ Hwins].
    destruct (first_of_class_spec _ _ _ Hdistinct Hr) as (Hlen & Hclass & Hsplit).
    fold changed in Hlen, Hclass, Hsplit. clearbody changed.
    rewrite (lead_over_runner_up _ _ _ Hd) in Hlead. destruct Hd as [Hd _]. specialize (Hwins d Hd).
    unfold first_votes in *.
    rewrite !(count_perm _ _ _ (Permutation_map _ Hsplit)), map_app, !count_app in Hlead.
    rewrite !(count_perm _ _ _ (Permutation_map _ Hsplit)), map_app, !count_app in Hwins.
    rewrite !(count_alike _ _ _ _ Hclass) in Hlead.
    rewrite !(count_alike _ changed d), (map_ext_in _ label_of) in Hwins.
    - rewrite Nat.eqb_refl in *. destruct (Nat.eqb_spec d c), (Nat.eqb_spec c d); lia.
    - intros i [_ ?]%in_without. now destruct (among_spec changed i).
    - intros i ?. now destruct (among_spec changed i).
    - intros i ?. now destruct (among_spec changed i).
  Qed.
End Ranked.

(** Removing the rows that [fewest_removals] names makes [c] lose or tie, and no smaller removal
    does. If it has no answer, then no removal that leaves [K] rows does. *)
Theorem fewest_removals_correct : forall distance label_of K ids c, NoDup ids ->
  let Defeats := RemovalDefeats distance label_of K ids c in
  match fewest_removals label_of K (sort_by distance ids) c with
  | Some gone => Defeats gone /\ forall other, Defeats other -> length gone <= length other
  | None => forall other, ~ Defeats other
  end.
Proof.
  (* Idea: after [r] removals the voters come from the first [K + r] rows, so a lead there of more
     than [r] survives. At the least [r] with no such lead, [c] has [r] rows there to lose. *)
  intros distance label_of K ids c Hdistinct. cbv zeta. unfold RemovalDefeats, Wins.
  assert (Hlength : forall keep,
    length (filter keep ids) = length (filter keep (sort_by distance ids)))
    by auto using Permutation_length, filter_perm, sort_by_perm.
  apply (Permutation_NoDup (sort_by_perm distance ids)) in Hdistinct.
  unfold fewest_removals. set (is_enough := fun r => _ <=? r).
  pose proof (find_least is_enough (S (length (sort_by distance ids)) - K) 0) as Hleast.
  destruct (find _ _) as [r |]; cbn [option_map]; unfold is_enough in Hleast;
    setoid_rewrite Nat.leb_gt in Hleast; setoid_rewrite sort_by_filter; setoid_rewrite Hlength;
    set (ranked := sort_by distance ids) in *.
  - destruct Hleast as (Hr & Hlead%Nat.leb_le & Hleast).
    destruct (removals_suffice label_of c K ranked r) as [-> Hdefeats]; [easy | lia | |].
    + split; [easy |]. destruct r as [| r]; [lia |]. specialize (Hleast r).
      unfold vote_lead, first_votes in *. rewrite Nat.add_succ_r, <- !firstn_map in *.
      pose proof (one_more_seat (map label_of ranked) c (K + r)). lia.
    + split; [easy |]. intros other [Henough Hlost].
      destruct (removals_needed _ _ _ _ _ Hdistinct Henough Hlost) as [s ?].
      specialize (Hleast s). lia.
  - intros other [Henough Hlost].
    destruct (removals_needed _ _ _ _ _ Hdistinct Henough Hlost) as [s ?].
    specialize (Hleast s). lia.
Qed.

(** Giving a runner-up's label to the rows that [fewest_relabelings] names makes [c] lose or tie,
    and no new labels for fewer rows do. *)
Theorem fewest_relabelings_correct : forall distance label_of K ids c, NoDup ids ->
  let votes := first_votes label_of K (sort_by distance ids) in
  let changed := fewest_relabelings label_of K (sort_by distance ids) c in
  (exists d, IsRunnerUp votes c d) /\
  (forall d, IsRunnerUp votes c d ->
     ~ Wins distance (fun i => if among changed i then d else label_of i) K ids c) /\
  (forall other relabeled, (forall i, ~ In i other -> relabeled i = label_of i) ->
     ~ Wins distance relabeled K ids c -> length changed <= length other).
Proof.
  (* Idea: one new label takes at most one vote from [c] and gives at most one to a rival. A vote
     that goes from [c] to the runner-up does both. *)
  intros distance label_of K ids c Hdistinct%(Permutation_NoDup (sort_by_perm distance ids)) votes.
  unfold fewest_relabelings. fold votes. set (r := (vote_lead votes c + 1) / 2).
  assert (Hhalf : 2 * r <= vote_lead votes c + 1 < 2 * S r)
    by (split; [apply Nat.mul_div_le | apply Nat.mul_succ_div_gt]; easy).
  assert (vote_lead votes c <= count votes c) by apply Nat.le_sub_l.
  split; [apply runner_up_exists | split].
  - intros d Hd. apply relabelings_suffice; fold votes; easy || lia.
  - intros other relabeled Hsame Hlost%(relabelings_needed label_of c _ _ _ other Hdistinct Hsame).
    fold votes in Hlost. unfold first_of_class. rewrite firstn_length. lia.
Qed.

(** A lead of 3 falls to two new labels, but outlasts three removals, since further rows of its
    own class move up. *)
Example rows_in_reserve :
  let label_of i := nth i [0; 0; 0; 0; 0; 1; 1] 0 in
  fewest_relabelings label_of 3 (seq 0 7) 0 = [0; 1] /\
  fewest_removals label_of 3 (seq 0 7) 0 = Some [0; 1; 2; 3] /\
  fewest_removals label_of 3 (seq 0 6) 0 = None.
Proof. easy. Qed.
