(** * The k-d tree *)

From KNN Require Export QuickSelect.

Inductive kdtree :=
| Leaf
| Node (axis : nat) (point : datapt) (left right : kdtree).

(** The points of a tree: the root's, then the left subtree's, then the right's. *)
Fixpoint contents (tree : kdtree) : list datapt :=
  match tree with
  | Leaf => []
  | Node _ point l r => point :: contents l ++ contents r
  end.

Definition ith_leb (axis : nat) (p q : datapt) : bool := nth axis p 0 <=? nth axis q 0.

(** Put the median along [axis] at the root, and move on to the next axis below it. *)
Fixpoint build_kdtree_loop (fuel k axis : nat) (data : list datapt) : kdtree :=
  match fuel, quick_select (length data / 2) data (ith_leb axis) with
  | S fuel', Some (before, median, after) =>
      let next := (axis + 1) mod k in
      Node axis median
        (build_kdtree_loop fuel' k next before)
        (build_kdtree_loop fuel' k next after)
  | _, _ => Leaf
  end.

Definition build_kdtree (k : nat) (data : list datapt) : kdtree :=
  build_kdtree_loop (length data) k 0 data.

(** Each node divides its subtrees along its axis. Points level with it may be on either side. *)
Fixpoint IsKdTree (tree : kdtree) : Prop :=
  match tree with
  | Leaf => True
  | Node axis point l r =>
      (forall p, In p (contents l) -> nth axis p 0 <= nth axis point 0) /\
      (forall p, In p (contents r) -> nth axis point 0 <= nth axis p 0) /\
      IsKdTree l /\ IsKdTree r
  end.

Lemma select_median axis data :
  match quick_select (length data / 2) data (ith_leb axis) with
  | Some (before, x, after) => Selects (ith_leb axis) (length data / 2) data before x after
  | None => length data <= length data / 2
  end.
Proof.
  apply quick_select_correct; unfold ith_leb; intros *; rewrite ?Nat.leb_gt, !Nat.leb_le; lia.
Qed.

Lemma build_kdtree_loop_correct : forall fuel k axis data, length data <= fuel ->
  let tree := build_kdtree_loop fuel k axis data in
  Permutation data (contents tree) /\ IsKdTree tree.
Proof.
  (* Idea: selection puts each half on its side of the median, and a subtree holds exactly its half.
     So what is true of the half is true of the subtree. *)
  (* Use induction on the fuel. Without fuel there is no data, and a leaf is right. *)
  induction fuel as [| fuel IH]; intros k axis data Hfuel; [now destruct data |].
  (* Unfold one call, and ask whether it found a median. *)
  cbn [build_kdtree_loop]. pose proof (select_median axis data) as Hselect.
  destruct (quick_select _ data _) as [[[before x] after] |].
  - (* It found [x]. Both halves are shorter than the data, so [IH] applies to each. *)
    destruct Hselect as (_ & Hperm & Hbefore & Hafter).
    rewrite Hperm, app_length in Hfuel. simpl in Hfuel.
    destruct (IH k ((axis + 1) mod k) before) as [Hl ?]; [lia |].
    destruct (IH k ((axis + 1) mod k) after) as [Hr ?]; [lia |].
    simpl. repeat split; auto.
    + (* The node holds the data, since each subtree holds its half. *)
      rewrite <- Hl, <- Hr, Hperm. rearrange.
    + (* A point of the left subtree is in [before], so it is at most [x]. The right is alike. *)
      intros p. rewrite <- Hl, <- Nat.leb_le. apply Hbefore.
    + intros p. rewrite <- Hr, <- Nat.leb_le. apply Hafter.
  - (* It found none. Only the empty list is no longer than its own half. *)
    destruct data as [| p data]; [easy |].
    pose proof (Nat.div_lt (length (p :: data)) 2). cbn [length] in *. lia.
Qed.

(** The tree holds exactly the data, repeats included, and is a k-d tree. *)
Theorem build_kdtree_correct : forall k data,
  Permutation data (contents (build_kdtree k data)) /\ IsKdTree (build_kdtree k data).
Proof. intros. now apply build_kdtree_loop_correct. Qed.
