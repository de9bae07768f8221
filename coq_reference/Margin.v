(** * The margin bound *)

From KNN Require Export Ranking.

(** 2t < b - a. *)
Definition within_margin (a b t : nat) : bool := 2 * t + a <? b.

(** 2 sqrt t < sqrt b - sqrt a, with the roots squared away. *)
Definition within_sq_margin (a b t : nat) : bool :=
  let slack := b - a - 4 * t in
  16 * a * t <? slack * slack.

(** [a] reaches a majority's worth of rows of class [c]. [b] reaches enough rows of the
    other classes to deny that majority; if there are too few, nothing can deny it. *)
Definition margin_certifies (within : nat -> nat -> nat -> bool) (D : dist_metric) (K : nat)
    (rows : list row) (c : label) (x z : datapt) : bool :=
  let m := K / 2 + 1 in
  let friends := filter (fun r : row => snd r =? c) rows in
  let enemies := filter (fun r : row => negb (snd r =? c)) rows in
  match kth_distance D m friends x, kth_distance D (K - m + 1) enemies x with
  | Some a, Some b => within a b (D x z)
  | Some _, None => true
  | None, _ => false
  end.
