(** * The (distance, row) order *)

From Coq Require Import Sorted.
From KNN Require Export Checkers.

Fixpoint sort_by_loop {A} (key : A -> nat) (x : A) (sorted : list A) : list A :=
  match sorted with
  | y :: rest => if key x <=? key y then x :: sorted else y :: sort_by_loop key x rest
  | [] => [x]
  end.

(** Insertion sort. Items with equal keys keep their order. *)
Definition sort_by {A} (key : A -> nat) (l : list A) : list A :=
  fold_right (sort_by_loop key) [] l.

(** The first [K] rows by distance, and among equally distant rows by position. *)
Definition nearest_rows (D : dist_metric) (K : nat) (rows : list row) (query : datapt) :=
  firstn K (sort_by (fun r : row => D query (fst r)) rows).

(** The distance to the [K]-th nearest row, counting from 1, if there are that many. *)
Definition kth_distance (D : dist_metric) (K : nat) (rows : list row) (query : datapt) :=
  let key (r : row) := D query (fst r) in
  option_map key (nth_error (sort_by key rows) (K - 1)).

Section Sorting.
  Context {A : Type} (key : A -> nat).
  Notation Ascending := (StronglySorted (fun a b => key a <= key b)).

  Lemma sort_by_loop_perm x l : Permutation (x :: l) (sort_by_loop key x l).
  Proof.
    induction l as [| y l IH]; simpl; [easy |].
    destruct (key x <=? key y); [easy | rewrite <- IH; apply perm_swap].
  Qed.

  Lemma sort_by_perm l : Permutation l (sort_by key l).
  Proof. induction l; simpl; [easy | rewrite <- sort_by_loop_perm; auto]. Qed.

  Lemma sort_by_ascending l : Ascending (sort_by key l).
  Proof.
    induction l as [| x l IH]; simpl; [constructor |].
    induction IH as [| y sorted Hsorted IH Hy]; simpl; [repeat constructor |].
    destruct (Nat.leb_spec (key x) (key y)); repeat constructor; auto.
    - eapply Forall_impl; [| exact Hy]. simpl. lia.
    - rewrite <- sort_by_loop_perm. constructor; [lia | easy].
  Qed.

  Lemma ascending_app a b : Ascending (a ++ b) -> all_in_leb key a b /\ Ascending b.
  Proof.
    induction a as [| x a IH]; simpl; [easy |]. intros [[Hab Hb]%IH Hx]%StronglySorted_inv.
    rewrite Forall_forall in Hx. split; [| easy]. intros y z [<- | ?] ?; auto with datatypes.
  Qed.

  Lemma first_are_nearest K l : IsNearest key K l (firstn K (sort_by key l)).
  Proof.
    split; [now rewrite firstn_length, <- sort_by_perm |].
    exists (skipn K (sort_by key l)). split; [| apply ascending_app]; rewrite firstn_skipn.
    - apply sort_by_perm.
    - apply sort_by_ascending.
  Qed.

  Lemma ascending_around a x b : Ascending (a ++ x :: b) ->
    (forall y, In y a -> key y <= key x) /\ (forall y, In y b -> key x <= key y).
  Proof.
    intros [Ha [_ Hb]%StronglySorted_inv]%ascending_app. rewrite Forall_forall in Hb.
    auto with datatypes.
  Qed.

  (** One more item goes in somewhere, and the others are ranked as before. *)
  Lemma sort_by_one_more a x b : exists before after,
    sort_by key (a ++ b) = before ++ after /\ sort_by key (a ++ x :: b) = before ++ x :: after.
  Proof.
    induction a as [| y a (before & after & Hold & Hnew)]; simpl.
    - induction (sort_by key b) as [| z l (before & after & Hold & Hnew)]; [now exists [], [] |].
      simpl. destruct (key x <=? key z); [now exists [], (z :: l) |].
      exists (z :: before), after. now rewrite Hnew, Hold.
    - pose proof (sort_by_ascending (a ++ x :: b)) as Hafter. rewrite Hnew in Hafter.
      apply ascending_around in Hafter as [_ Hafter]. rewrite Hold, Hnew. clear Hold Hnew.
      induction before as [| z before (front & back & Hold & Hnew)]; simpl.
      + destruct (Nat.leb_spec (key y) (key x)); [| now exists [], (sort_by_loop key y after)].
        exists [y], after. split; [| easy]. destruct after as [| z after]; simpl; [easy |].
        specialize (Hafter z (in_eq _ _)). destruct (Nat.leb_spec (key y) (key z)); [easy | lia].
      + destruct (key y <=? key z); [now exists (y :: z :: before), after |].
        exists (z :: front), back. now rewrite Hold, Hnew.
  Qed.
End Sorting.

(** Taking rows in (distance, row) order is one valid choice of nearest set. *)
Theorem nearest_rows_correct : forall D K rows query,
  IsNearestSet D K rows query (nearest_rows D K rows query).
Proof. intros. apply first_are_nearest. Qed.

(** Fewer than [K] rows lie strictly inside the K-th distance, and at least [K] within it. *)
Lemma kth_distance_spec D K rows query : 0 < K ->
  match kth_distance D K rows query with
  | Some radius =>
      length (filter (fun r : row => D query (fst r) <? radius) rows) < K /\
      K <= length (filter (fun r : row => D query (fst r) <=? radius) rows)
  | None => length rows < K
  end.
Proof.
  (* Idea: cut the sorted rows at the K-th. None after it is nearer, and none before it is
     farther. *)
  intros HK. unfold kth_distance. set (key := fun r : row => D query (fst r)).
  pose proof (sort_by_perm key rows) as Hperm. pose proof (sort_by_ascending key rows) as Hsorted.
  destruct (nth_error _ _) as [x |] eqn:E; simpl;
    [| apply nth_error_None in E; rewrite Hperm; lia].
  apply nth_error_split in E as (a & b & E & Hlen). rewrite E in *.
  apply ascending_around in Hsorted as [Ha Hb]. rewrite !(filter_length_app _ _ _ _ Hperm). split.
  - rewrite (filter_none _ (x :: b)) by (intros y [<- | ?%Hb]; now apply Nat.ltb_ge).
    pose proof (filter_length_le (fun r : row => D query (fst r) <? key x) a). simpl. lia.
  - rewrite (filter_all _ a) by (intros y ?%Ha; now apply Nat.leb_le).
    simpl. rewrite Nat.leb_refl. simpl. lia.
Qed.
