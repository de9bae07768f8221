(** * The bounded max-priority queue

    A queue is a plain list. [key] gives each item's priority. *)

From KNN Require Export Distance.

Definition insert {A} (x : A) (pq : list A) : list A := x :: pq.

(** Walk the list with the greatest item so far. A beaten champion takes its victor's place. *)
Fixpoint delete_max_loop {A} (key : A -> nat) (champion : A) (pq : list A) : A * list A :=
  match pq with
  | [] => (champion, [])
  | x :: rest =>
      let '(winner, loser) := if key x <=? key champion then (champion, x) else (x, champion) in
      let '(top, others) := delete_max_loop key winner rest in
      (top, loser :: others)
  end.

Definition delete_max {A} (key : A -> nat) (pq : list A) : option (A * list A) :=
  match pq with
  | [] => None
  | x :: rest => Some (delete_max_loop key x rest)
  end.

Definition peek_max {A} (key : A -> nat) (pq : list A) : option A :=
  option_map fst (delete_max key pq).

Definition insert_bounded {A} (K : nat) (key : A -> nat) (x : A) (pq : list A) : list A :=
  let grown := insert x pq in
  if K <? length grown then
    match delete_max key grown with Some (_, rest) => rest | None => [] end
  else grown.

Fixpoint pq_to_list_loop {A} (fuel : nat) (key : A -> nat) (pq : list A) : list A :=
  match fuel, delete_max key pq with
  | S fuel', Some (top, rest) => top :: pq_to_list_loop fuel' key rest
  | _, _ => []
  end.

(** The queue's items, greatest key first. *)
Definition pq_to_list {A} (key : A -> nat) (pq : list A) : list A :=
  pq_to_list_loop (length pq) key pq.
