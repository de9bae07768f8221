(** * Bounding boxes *)

From KNN Require Export Distance.

(** One inclusive bound of each kind for every axis. [None] is unbounded. *)
Record bbox := { lower : list (option nat); upper : list (option nat) }.

Definition bb_unbounded (k : nat) : bbox :=
  {| lower := repeat None k; upper := repeat None k |}.

Fixpoint set_bound (bounds : list (option nat)) (axis v : nat) : list (option nat) :=
  match bounds, axis with
  | [], _ => []
  | _ :: rest, 0 => Some v :: rest
  | b :: rest, S axis' => b :: set_bound rest axis' v
  end.

(** The two halves share the plane where coordinate [axis] is [v]. *)
Definition bb_split (bb : bbox) (axis v : nat) : bbox * bbox :=
  ({| lower := lower bb; upper := set_bound (upper bb) axis v |},
   {| lower := set_bound (lower bb) axis v; upper := upper bb |}).

Definition clamp (lo hi : option nat) (x : nat) : nat :=
  let raised := match lo with Some l => Nat.max l x | None => x end in
  match hi with Some h => Nat.min h raised | None => raised end.

Definition closest_edge_point (q : datapt) (bb : bbox) : datapt :=
  map (fun '(x, (lo, hi)) => clamp lo hi x) (combine q (combine (lower bb) (upper bb))).
