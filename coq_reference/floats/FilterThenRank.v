(** * Step 6: ranking what a filter keeps

    This file uses no reals, and rests on no axiom. *)

From Coq Require Import Sorted.
From KNN Require Export Determined.

(** [x] is one of the [K] nearest of [items], or ties with the last of them. *)
Definition IsNeighbourOrTie {A} (nearer : A -> A -> bool) (K : nat) (items : list A) (x : A) :=
  In x items /\ length (filter (fun y => nearer y x) items) < K.

Lemma filter_length_mono {A} (f g : A -> bool) l :
  (forall x, In x l -> f x = true -> g x = true) -> length (filter f l) <= length (filter g l).
Proof.
  induction l as [| x l IH]; simpl; intros H; [easy |].
  specialize (IH (fun y Hy => H y (or_intror Hy))).
  destruct (f x) eqn:E; [rewrite (H x) by auto | destruct (g x)]; simpl; lia.
Qed.

(** Among any [K] items, one is no nearer than a neighbour. *)
Lemma one_is_no_nearer {A} nearer (chosen : A -> bool) K items x :
  IsNeighbourOrTie nearer K items x -> K <= length (filter chosen items) ->
  exists y, In y items /\ chosen y = true /\ nearer y x = false.
Proof.
  intros [_ Hfew] Hmany.
  destruct (find (fun y => chosen y && negb (nearer y x)) items) as [y |] eqn:E.
  - apply find_some in E as [? [? ?%negb_true_iff]%andb_prop]. eauto.
  - enough (length (filter chosen items) <= length (filter (fun y => nearer y x) items)) by lia.
    apply filter_length_mono. intros y Hy%(find_none _ _ E) Hchosen.
    rewrite Hchosen in Hy. now apply negb_false_iff.
Qed.

Lemma filter_kept {A} (f keep : A -> bool) l : (forall x, In x l -> f x = true -> keep x = true) ->
  filter f (filter keep l) = filter f l.
Proof.
  induction l as [| x l IH]; simpl; intros H; [easy |]. rewrite <- IH by auto.
  destruct (keep x) eqn:E; [easy |]. destruct (f x) eqn:E'; [| easy]. rewrite H in E; now auto.
Qed.

Lemma nth_error_first {A} (l : list A) : forall n K, n < K -> nth_error (firstn K l) n = nth_error l n.
Proof. induction l; intros [| n] [| K] ?; simpl; auto with arith; lia. Qed.

Section Ranking.
  Context {A : Type} (key : A -> nat) (keep : A -> bool).
  Notation Ascending := (StronglySorted (fun a b => key a <= key b)).

  Lemma filter_insert x l : Ascending l -> filter keep (sort_by_loop key x l) =
    if keep x then sort_by_loop key x (filter keep l) else filter keep l.
  Proof.
    induction 1 as [| y l _ IH Hy]; simpl; [easy |].
    destruct (Nat.leb_spec (key x) (key y)) as [Hle | Hgt]; simpl.
    - destruct (keep x), (keep y); simpl; try easy; [now rewrite leb_correct |].
      apply (incl_Forall (incl_filter keep l)) in Hy. destruct Hy; simpl; [easy |].
      now rewrite leb_correct by lia.
    - rewrite IH. destruct (keep x), (keep y); simpl; try easy. now rewrite leb_correct_conv.
  Qed.

  Lemma sort_filter l : sort_by key (filter keep l) = filter keep (sort_by key l).
  Proof.
    induction l as [| x l IH]; simpl; [easy |]. rewrite filter_insert, <- IH by apply sort_by_ascending.
    now destruct (keep x).
  Qed.

  Lemma first_are_kept l : Ascending l -> forall K,
    (forall x, IsNeighbourOrTie (fun a b => key a <? key b) K l x -> keep x = true) ->
    firstn K (filter keep l) = firstn K l.
  Proof.
    induction 1 as [| y l _ IH Hy]; intros [| K] H; try easy. cbn [filter]. rewrite H.
    - simpl. f_equal. apply IH. intros x [? ?]. apply H. split; [now right |].
      simpl. destruct (key y <? key x); simpl; lia.
    - split; [now left |]. rewrite Forall_forall in Hy.
      rewrite filter_none; [simpl; lia |]. intros x [<- | ?%Hy]; now apply Nat.ltb_ge.
  Qed.
End Ranking.

(** If a filter keeps every neighbour and every tie, then ranking only the rows that it keeps
    gives the same [nearest_rows], and the same outcomes are determined. *)
Theorem filter_then_rank : forall D K rows query keep, 0 < K ->
  let nearer (a b : row) := D query (fst a) <? D query (fst b) in
  (forall r, IsNeighbourOrTie nearer K rows r -> keep r = true) ->
  nearest_rows D K (filter keep rows) query = nearest_rows D K rows query /\
  forall outcome,
    is_determined D K (filter keep rows) query outcome = is_determined D K rows query outcome.
Proof.
  (* A stable sort commutes with a filter, and the filter spares the front of the sorted list. *)
  intros * HK nearer Hkeep.
  assert (Hfirst : nearest_rows D K (filter keep rows) query = nearest_rows D K rows query).
  { unfold nearest_rows. rewrite sort_filter.
    apply (first_are_kept (fun r : row => D query (fst r))); [apply sort_by_ascending |].
    intros r [Hin Hfew]. apply Hkeep. rewrite <- sort_by_perm in Hin.
    now rewrite <- (filter_perm _ _ _ (sort_by_perm _ rows)) in Hfew. }
  assert (Hkth : kth_distance D K (filter keep rows) query = kth_distance D K rows query).
  { unfold kth_distance, nearest_rows in *.
    now rewrite <- (nth_error_first _ _ K), Hfirst, nth_error_first by lia. }
  split; [easy |]. intros outcome. unfold is_determined. rewrite Hkth.
  pose proof (kth_distance_spec D K rows query HK) as Hspec.
  destruct (kth_distance D K rows query) as [radius |].
  - assert (Hwithin : forall r, In r rows -> D query (fst r) <= radius -> keep r = true).
    { intros r ? ?. apply Hkeep. split; [easy |]. eapply Nat.le_lt_trans; [| apply Hspec].
      apply filter_length_mono. intros s _ ?%Nat.ltb_lt. apply Nat.ltb_lt. lia. }
    rewrite !(filter_kept _ keep); [easy | intros r ? ?%Nat.eqb_eq | intros r ? ?%Nat.ltb_lt];
      apply Hwithin; easy || lia.
  - rewrite filter_all; [easy |]. intros r ?. apply Hkeep. split; [easy |].
    eapply Nat.le_lt_trans; [apply filter_length_le | easy].
Qed.
