(** * Points and distances *)

From KNN Require Export Lists.

Definition datapt := list nat.
Definition label := nat.
Definition dist_metric := datapt -> datapt -> nat.

(** Subtraction stops at 0, so one of the two terms vanishes. *)
Definition abs_diff (x y : nat) : nat := (x - y) + (y - x).

(** Each distance stops at the end of the shorter point. *)
Fixpoint manhattan_dist (v w : datapt) : nat :=
  match v, w with
  | a :: v', b :: w' => abs_diff a b + manhattan_dist v' w'
  | _, _ => 0
  end.

Fixpoint sq_euclidean_dist (v w : datapt) : nat :=
  match v, w with
  | a :: v', b :: w' => abs_diff a b * abs_diff a b + sq_euclidean_dist v' w'
  | _, _ => 0
  end.

Fixpoint chebyshev_dist (v w : datapt) : nat :=
  match v, w with
  | a :: v', b :: w' => Nat.max (abs_diff a b) (chebyshev_dist v' w')
  | _, _ => 0
  end.

(** Hamming distance counts the coordinates that differ. Dividing by their number, as
    scikit-learn does, changes no comparison. *)
Fixpoint hamming_dist (v w : datapt) : nat :=
  match v, w with
  | a :: v', b :: w' => Nat.min (abs_diff a b) 1 + hamming_dist v' w'
  | _, _ => 0
  end.

(** All that the search asks of a distance: it never falls when a coordinate's gap
    widens. The triangle inequality is not needed, so squared distances qualify. *)
Definition dist_metric_wf (D : dist_metric) : Prop :=
  (forall w, D [] w = 0) /\
  (forall v, D v [] = 0) /\
  (forall a b c d v w x y,
     abs_diff a b <= abs_diff c d -> D v w <= D x y ->
     D (a :: v) (b :: w) <= D (c :: x) (d :: y)).

(** Manhattan distance never falls when a gap widens. *)
Theorem manhattan_dist_wf : dist_metric_wf manhattan_dist.
Proof. repeat split; [now intros [] | simpl; lia]. Qed.

(** Squared Euclidean distance never falls when a gap widens. *)
Theorem sq_euclidean_dist_wf : dist_metric_wf sq_euclidean_dist.
Proof.
  (* Idea: squaring and adding both keep the order of naturals. *)
  (* There are three clauses. Two are about the empty point, and hold by computation. *)
  repeat split; [now intros [] |].
  (* In the third, both points have a first coordinate, so the distance unfolds once. *)
  simpl.
  (* The goal now compares sums of products, part by part. *)
  auto using Nat.add_le_mono, Nat.mul_le_mono.
Qed.

(** Chebyshev distance never falls when a gap widens. *)
Theorem chebyshev_dist_wf : dist_metric_wf chebyshev_dist.
Proof. repeat split; [now intros [] | simpl; lia]. Qed.

(** Hamming distance never falls when a gap widens. *)
Theorem hamming_dist_wf : dist_metric_wf hamming_dist.
Proof. repeat split; [now intros [] | simpl; lia]. Qed.

Example four_distances :
  map (fun D : dist_metric => D [1; 5] [4; 1])
      [manhattan_dist; sq_euclidean_dist; chebyshev_dist; hamming_dist]
  = [7; 25; 4; 2].
Proof. reflexivity. Qed.
