(** * The classifier *)

From KNN Require Export LabelTable Plurality Search.

Definition classify (D : dist_metric) (K k : nat) (dataset : list datapt)
    (labeltable : LabelTable.t label) (query : datapt) : option label :=
  let neighbors := knn_search D K k (build_kdtree k dataset) query in
  fst (plurality (lookup_labels labeltable neighbors)).
