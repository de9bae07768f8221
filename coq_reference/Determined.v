(** * Outcomes that no choice among tied rows can change *)

From KNN Require Export Contest Ranking.

(** Rows strictly inside the K-th distance always vote; those at it share the other seats. *)
Definition is_determined (D : dist_metric) (K : nat) (rows : list row) (query : datapt)
    (outcome : option label) : bool :=
  match kth_distance D K rows query with
  | Some radius =>
      let inside := filter (fun r : row => D query (fst r) <? radius) rows in
      let tied := filter (fun r : row => D query (fst r) =? radius) rows in
      is_forced (map snd inside) (map snd tied) (K - length inside) outcome
  | None => is_vote outcome (map snd rows)
  end.
