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
