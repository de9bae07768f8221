(** * The poisoning bound *)

From KNN Require Export Ranking.

(** How many more votes [c] has than its best rival; 0 if it is not ahead. *)
Definition vote_lead (l : list label) (c : label) : nat :=
  count l c - list_max (map (fun d => if d =? c then 0 else count l d) l).
