(** * A first proof *)

From KNN Require Import Distance.

(** A test: one input, checked by running the function. *)
Example one_point : manhattan_dist [1; 5] [1; 5] = 0.
Proof. reflexivity. Qed.

(** Every point is at distance 0 from itself. *)
Lemma manhattan_self : forall p, manhattan_dist p p = 0.
Proof.
  (* A list is empty, or has a head [x] and a tail [rest]. Induction makes a goal of each case. *)
  induction p as [| x rest IH].
  - (* Running the function gives [0 = 0], and [reflexivity] runs it. *)
    reflexivity.
  - (* [IH] is the lemma itself, for the shorter list. Run the function for one step. *)
    simpl.
    (* Now the left side of [IH] occurs in the goal, and can be replaced by its right side. *)
    rewrite IH.
    (* Replace [abs_diff] by its definition. *)
    unfold abs_diff.
    (* This is linear arithmetic, which [lia] decides. [Qed] has Coq check the whole proof. *)
    lia.
Qed.
