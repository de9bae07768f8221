(** * The K-nearest-neighbour search *)

From KNN Require Export Box KdTree Queue.

(** Given a node's axis, its point and the query: is the left child entered first? *)
Definition child_order := nat -> datapt -> datapt -> bool.

(** The published order starts on the side of the split that the query is not on. *)
Definition far_first : child_order := fun axis point query => ith_leb axis point query.
Definition near_first : child_order := fun axis point query => negb (ith_leb axis point query).

(** The queue is full, and all of it is nearer than any point that the box could hold. *)
Definition can_prune (D : dist_metric) (K : nat) (query : datapt) (bb : bbox)
    (pq : list datapt) : bool :=
  match peek_max (D query) pq with
  | Some top => (K <=? length pq) && (D query top <? D query (closest_edge_point query bb))
  | None => false
  end.

Fixpoint search_tree (left_first : child_order) (D : dist_metric) (K : nat) (query : datapt)
    (tree : kdtree) (bb : bbox) (pq : list datapt) : list datapt :=
  match tree with
  | Leaf => pq
  | Node axis point l r =>
      if can_prune D K query bb pq then pq
      else
        let boxes := bb_split bb axis (nth axis point 0) in
        let search_left := search_tree left_first D K query l (fst boxes) in
        let search_right := search_tree left_first D K query r (snd boxes) in
        let grown := insert_bounded K (D query) point pq in
        if left_first axis point query
        then search_right (search_left grown)
        else search_left (search_right grown)
  end.

(** The [K] points of the tree that are nearest to the query, farthest first. *)
Definition knn_search_with (left_first : child_order) (D : dist_metric) (K k : nat)
    (tree : kdtree) (query : datapt) : list datapt :=
  pq_to_list (D query) (search_tree left_first D K query tree (bb_unbounded k) []).

Definition knn_search := knn_search_with far_first.
Definition knn_search_near_first := knn_search_with near_first.
