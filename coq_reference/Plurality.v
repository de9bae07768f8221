(** * The vote *)

From KNN Require Export Distance.

Definition count (l : list label) (x : label) : nat := length (filter (Nat.eqb x) l).

(** The label that occurs more often than any other, if there is one, and the highest count. *)
Fixpoint plurality (l : list label) : option label * nat :=
  match l with
  | [] => (None, 0)
  | h :: t =>
      let '(winner, highest) := plurality t in
      match 1 + count t h ?= highest with
      | Gt => (Some h, 1 + count t h)
      | Eq => (None, highest)
      | Lt => (winner, highest)
      end
  end.

Definition IsPlurality (m : label) (l : list label) : Prop :=
  In m l /\ forall x, x <> m -> count l x < count l m.

(** An outcome is the winner, or [None] when there is no winner. *)
Definition IsVote (outcome : option label) (l : list label) : Prop :=
  match outcome with
  | Some m => IsPlurality m l
  | None => forall m, ~ IsPlurality m l
  end.
