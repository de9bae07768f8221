(** * From floats and decimals to the naturals *)

From Coq Require Import QArith Qabs Qminmax.
From KNN Require Export Distance.
Local Open Scope Q_scope.

(** The three distances between points with rational coordinates, without rounding. *)
Fixpoint exact_manhattan (v w : list Q) : Q :=
  match v, w with
  | a :: v', b :: w' => Qabs (a - b) + exact_manhattan v' w'
  | _, _ => 0
  end.

Fixpoint exact_sq_euclidean (v w : list Q) : Q :=
  match v, w with
  | a :: v', b :: w' => Qabs (a - b) * Qabs (a - b) + exact_sq_euclidean v' w'
  | _, _ => 0
  end.

Fixpoint exact_chebyshev (v w : list Q) : Q :=
  match v, w with
  | a :: v', b :: w' => Qmax (Qabs (a - b)) (exact_chebyshev v' w')
  | _, _ => 0
  end.
