(** * A vote with seats still to fill

    The labels [inside] vote for certain. Any [seats] of the labels [tied] join them.
    Class counts alone tell whether that choice can matter. *)

From KNN Require Export Plurality.

(** [c] wins even if it gets as few seats as possible, and any one rival as many. *)
Definition must_win (inside tied : list label) (seats : nat) (c : label) : bool :=
  let fewest := count inside c + (seats - (length tied - count tied c)) in
  let most d := count inside d + Nat.min seats (count tied d) in
  (0 <? fewest) && forallb (fun d => (d =? c) || (most d <? fewest)) (inside ++ tied).

(** [c] takes all the seats it can, and its rivals can fill the rest while staying behind. *)
Definition can_win (inside tied : list label) (seats : nat) (c : label) : bool :=
  let most := count inside c + Nat.min seats (count tied c) in
  let room d :=
    if d =? c then Nat.min seats (count tied c)
    else Nat.min (count tied d) (most - 1 - count inside d) in
  (0 <? most) && forallb (fun d => (d =? c) || (count inside d <? most)) inside &&
  (seats <=? list_sum (map room (nodup Nat.eq_dec tied))).

Definition is_forced (inside tied : list label) (seats : nat) (outcome : option label) : bool :=
  match outcome with
  | Some c => must_win inside tied seats c
  | None => forallb (fun c => negb (can_win inside tied seats c)) (inside ++ tied)
  end.
