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

Definition Above (lo : option nat) (x : nat) : Prop :=
  match lo with Some l => l <= x | None => True end.

Definition Below (hi : option nat) (x : nat) : Prop :=
  match hi with Some h => x <= h | None => True end.

Definition InBox (bb : bbox) (p : datapt) : Prop :=
  Forall2 Above (lower bb) p /\ Forall2 Below (upper bb) p.

Lemma in_unbounded_box : forall p, InBox (bb_unbounded (length p)) p.
Proof. split; induction p; simpl; now constructor. Qed.

Lemma set_bound_keeps (R : option nat -> nat -> Prop) bounds p :
  Forall2 R bounds p -> forall axis v,
  R (Some v) (nth axis p 0) -> Forall2 R (set_bound bounds axis v) p.
Proof. induction 1; intros [| axis] v ?; simpl; auto. Qed.

Lemma in_left_box bb axis v p :
  InBox bb p -> nth axis p 0 <= v -> InBox (fst (bb_split bb axis v)) p.
Proof. intros [? ?] ?. split; [easy | now apply set_bound_keeps]. Qed.

Lemma in_right_box bb axis v p :
  InBox bb p -> v <= nth axis p 0 -> InBox (snd (bb_split bb axis v)) p.
Proof. intros [? ?] ?. split; [now apply set_bound_keeps | easy]. Qed.

Lemma clamp_closest lo hi x y :
  Above lo y -> Below hi y -> abs_diff x (clamp lo hi x) <= abs_diff x y.
Proof. unfold abs_diff, clamp. destruct lo, hi; simpl; lia. Qed.

(** No point of a box is nearer to the query than the query clamped into that box. *)
Theorem closest_edge_point_closest : forall D q bb p,
  dist_metric_wf D -> InBox bb p -> D q (closest_edge_point q bb) <= D q p.
Proof.
  (* Idea: clamping gives the least gap on each axis, and well-formedness carries that from the gaps
     to the distance, one axis at a time. *)
  (* Name the variables, and take the box and the two hypotheses apart. *)
  intros D q [los his] p (Hnil_l & Hnil_r & Hmono) [Hlo Hhi].
  (* The bounds and [p] get shorter with the query, so they go back into the goal. The induction
     hypothesis will then speak of every box. *)
  unfold closest_edge_point. simpl in *. revert los his p Hlo Hhi.
  (* Use induction on the query. If it is empty, both distances are 0. *)
  induction q as [| x q IH]; intros los his p Hlo Hhi; [now rewrite !Hnil_l |].
  (* [Hmono] asks for two facts. [clamp_closest] is the one about the first axis, and [IH] the one
     about the others. *)
  destruct Hlo; inversion_clear Hhi; simpl; auto using clamp_closest.
Qed.
