(** * The (distance, row) order *)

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
