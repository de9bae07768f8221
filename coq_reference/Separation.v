(** * Separated sets and the matching bound *)

From KNN Require Export Ranking.

(** For an r-separated set [gap] is 2r, or (2r)^2 if [D] is squared. Exactly [gap] is allowed. *)
Definition conflict (D : dist_metric) (gap : nat) (a b : row) : bool :=
  negb (snd a =? snd b) && (D (fst a) (fst b) <? gap).

Definition is_separated (D : dist_metric) (gap : nat) (rows : list row) : bool :=
  forallb (fun a => forallb (fun b => negb (conflict D gap a b)) rows) rows.

(** Each pair of row numbers is a conflict, and no row is in two pairs. *)
Definition is_matching (D : dist_metric) (gap : nat) (rows : list row)
    (pairs : list (nat * nat)) : bool :=
  let ends := map fst pairs ++ map snd pairs in
  forallb (fun i => count ends i =? 1) ends &&
  forallb (fun '(i, j) =>
    match nth_error rows i, nth_error rows j with
    | Some a, Some b => conflict D gap a b
    | _, _ => false
    end) pairs.
