(** * The theorems for rational coordinates *)

From Coq Require Export QArith Qabs Qminmax Lqa.
From KNN Require Export Embedding KeyOrder.
Local Open Scope Q_scope.

(** Rows with different labels are at least [gap] apart: [is_separated] for rational points. *)
Definition IsSeparatedBy (exact : list Q -> list Q -> Q) (gap : Q)
    (rows : list (list Q * label)) : Prop :=
  forall a b, In a rows -> In b rows -> snd a <> snd b -> gap <= exact (fst a) (fst b).
