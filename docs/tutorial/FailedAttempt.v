(** * An invariant that is too weak *)

From KNN Require Import Search.

(** From an empty queue, the search finds [K] nearest points of the tree. *)
Lemma search_from_empty D K query : dist_metric_wf D ->
  forall tree bb, IsKdTree tree -> (forall p, In p (contents tree) -> InBox bb p) ->
  IsNearest (D query) K (contents tree) (search_tree near_first D K query tree bb []).
Proof.
  (* Use induction on the tree. The case of a leaf is easy. *)
  intros Hwf. induction tree as [| axis point l IHl r IHr]; intros bb Htree Hbox;
    [apply nearest_of_nothing |].
  (* Unfold one call. An empty queue prunes nothing. Take the case that the left child is first. *)
  cbn [search_tree can_prune peek_max delete_max option_map].
  destruct (near_first axis point query).
  - (* We are stuck. [IHl] and [IHr] speak of searches that start from the empty queue, and neither
       search in the goal does. [Fail] has Coq confirm that a tactic fails, and [Abort] gives up. *)
    Fail apply IHr.
    Fail apply IHl.
Abort.
