(** * The K-nearest-neighbour search *)

From KNN Require Export Box KdTree Queue.

(** Given a node's axis, its point and the query: is the left child entered first? *)
Definition child_order := nat -> datapt -> datapt -> bool.

(** The published order starts on the side of the split that the query is not on. *)
Definition far_first : child_order := fun axis point query => ith_leb axis point query.
Definition near_first : child_order := fun axis point query => negb (ith_leb axis point query).

(** The queue is full, and all of it is nearer than any point that the box could hold. *)
Definition can_prune (D : dist_metric) (K : nat) (query : datapt) (bb : bbox)
    (pq : list datapt) : bool :=
  match peek_max (D query) pq with
  | Some top => (K <=? length pq) && (D query top <? D query (closest_edge_point query bb))
  | None => false
  end.

Fixpoint search_tree (left_first : child_order) (D : dist_metric) (K : nat) (query : datapt)
    (tree : kdtree) (bb : bbox) (pq : list datapt) : list datapt :=
  match tree with
  | Leaf => pq
  | Node axis point l r =>
      if can_prune D K query bb pq then pq
      else
        let boxes := bb_split bb axis (nth axis point 0) in
        let search_left := search_tree left_first D K query l (fst boxes) in
        let search_right := search_tree left_first D K query r (snd boxes) in
        let grown := insert_bounded K (D query) point pq in
        if left_first axis point query
        then search_right (search_left grown)
        else search_left (search_right grown)
  end.

(** The [K] points of the tree that are nearest to the query, farthest first. *)
Definition knn_search_with (left_first : child_order) (D : dist_metric) (K k : nat)
    (tree : kdtree) (query : datapt) : list datapt :=
  pq_to_list (D query) (search_tree left_first D K query tree (bb_unbounded k) []).

Definition knn_search := knn_search_with far_first.
Definition knn_search_near_first := knn_search_with near_first.

(** Whatever lies in a pruned box could not have entered the queue. *)
Lemma pruning_is_safe D K query bb pq seen skipped :
  dist_metric_wf D -> can_prune D K query bb pq = true ->
  (forall p, In p skipped -> InBox bb p) ->
  IsNearest (D query) K seen pq -> IsNearest (D query) K (skipped ++ seen) pq.
Proof.
  (* Idea: a queued point is no farther than the queue's top, which is nearer than the box's closest
     point, which is no farther than any skipped point. *)
  (* The queue has a farthest point, [top], or the test would have failed. *)
  unfold can_prune, peek_max. intros Hwf Hprune Hbox Hnear.
  pose proof (delete_max_correct _ (D query) pq) as Hmax.
  destruct (delete_max (D query) pq) as [[top rest] |]; [| easy]. destruct Hmax as [_ Hmax].
  (* Turn the test's two booleans into propositions. *)
  apply andb_prop in Hprune as [Hfull%Nat.leb_le Hcloser%Nat.ltb_lt].
  (* The queue is full, so it is enough to compare its points [a] with the skipped points [b]. *)
  apply nearest_ignores_worse; auto. intros a b Ha%Hmax Hb%Hbox.
  (* [Ha] and [Hcloser] are two links of the chain, and the theorem about boxes is the third. *)
  pose proof (closest_edge_point_closest D query bb b Hwf Hb). simpl in Hcloser. lia.
Qed.

(** Searching a subtree accounts for all its points, whether it visits them or not. *)
Lemma search_tree_nearest left_first D K query : dist_metric_wf D ->
  forall tree bb pq seen,
  IsKdTree tree -> (forall p, In p (contents tree) -> InBox bb p) ->
  IsNearest (D query) K seen pq ->
  IsNearest (D query) K (contents tree ++ seen) (search_tree left_first D K query tree bb pq).
Proof.
  (* Idea: a search is a sequence of offers and prunings, and each keeps the invariant. [seen]
     stands for whatever was accounted for before this subtree. *)
  (* Use induction on the tree. A leaf changes nothing. *)
  intros Hwf. induction tree as [| axis point l IHl r IHr]; intros bb pq seen Htree Hbox Hnear;
    [easy |].
  (* [IHl] and [IHr] speak of every queue. If the node is pruned, we need neither. *)
  cbn [search_tree]. destruct (can_prune D K query bb pq) eqn:Hprune;
    [now apply pruning_is_safe with bb |].
  (* Otherwise its point is offered to the queue. [Hnear] follows the queue from here on. *)
  destruct Htree as (Hleft & Hright & Hl & Hr). cbn [contents] in *.
  apply (insert_bounded_nearest _ _ _ _ point) in Hnear.
  (* Each subtree lies in its half of the box. This is what [IsKdTree] is for. *)
  set (boxes := bb_split bb axis (nth axis point 0)).
  assert (Hlbox : forall p, In p (contents l) -> InBox (fst boxes) p)
    by (intros; apply in_left_box; auto with datatypes).
  assert (Hrbox : forall p, In p (contents r) -> InBox (snd boxes) p)
    by (intros; apply in_right_box; auto with datatypes).
  destruct (left_first axis point query).
  - (* The left child comes first. Pass [Hnear] through one search and then the other. *)
    apply (IHl _ _ _ Hl Hlbox), (IHr _ _ _ Hr Hrbox) in Hnear.
    (* That is the goal, with the points in another order. The other case is its mirror image. *)
    apply (nearest_perm _ _ _ _ _ _ Hnear); [simpl; rearrange | reflexivity].
  - apply (IHr _ _ _ Hr Hrbox), (IHl _ _ _ Hl Hlbox) in Hnear.
    apply (nearest_perm _ _ _ _ _ _ Hnear); [simpl; rearrange | reflexivity].
Qed.

(** On any k-d tree, in any order of children, the search finds [K] nearest points. *)
Theorem knn_search_with_correct : forall left_first D K k tree query,
  dist_metric_wf D -> IsKdTree tree -> (forall p, In p (contents tree) -> length p = k) ->
  IsNearest (D query) K (contents tree) (knn_search_with left_first D K k tree query).
Proof.
  (* Idea: start the invariant with an empty queue, nothing seen, and the box that holds every
     point. Sorting the queue at the end changes only its order. *)
  intros left_first D K k tree query Hwf Htree Hlen.
  eapply nearest_perm; [| now rewrite <- (app_nil_r (contents tree)) | apply pq_to_list_correct].
  apply search_tree_nearest; auto using nearest_of_nothing.
  intros p <-%Hlen. apply in_unbounded_box.
Qed.

Lemma search_built_tree left_first D K k data query :
  dist_metric_wf D -> (forall p, In p data -> length p = k) ->
  IsNearest (D query) K data (knn_search_with left_first D K k (build_kdtree k data) query).
Proof.
  intros Hwf Hlen. destruct (build_kdtree_correct k data) as [Hperm Htree].
  eapply nearest_perm; [| symmetry; exact Hperm | reflexivity].
  apply knn_search_with_correct; auto. intros p. rewrite <- Hperm. apply Hlen.
Qed.

(** The published search returns [K] of the data, or all of it, and leaves out nothing nearer. *)
Theorem knn_search_build_kdtree_correct : forall D K k data query,
  dist_metric_wf D -> 0 < K -> 0 < k -> data <> [] -> (forall p, In p data -> length p = k) ->
  let result := knn_search D K k (build_kdtree k data) query in
  length result = Nat.min K (length data) /\
  exists leftover, Permutation data (result ++ leftover) /\ all_in_leb (D query) result leftover.
Proof. intros. now apply search_built_tree. Qed.

(** The search that enters the near child first also finds [K] nearest points. *)
Theorem knn_search_near_first_correct : forall D K k data query,
  dist_metric_wf D -> (forall p, In p data -> length p = k) ->
  IsNearest (D query) K data (knn_search_near_first D K k (build_kdtree k data) query).
Proof. intros. now apply search_built_tree. Qed.

Example three_of_five :
  let data := [[5; 7]; [2; 4]; [7; 7]; [1; 3]; [5; 5]] in
  knn_search manhattan_dist 3 2 (build_kdtree 2 data) [5; 4] = [[2; 4]; [5; 7]; [5; 5]].
Proof. reflexivity. Qed.

(** The invariant matters: [[0]] is filed to the right of [[5]], and the search misses it. *)
Example malformed_tree_misleads :
  let tree := Node 0 [5] (Node 0 [2] Leaf Leaf) (Node 0 [0] Leaf Leaf) in
  knn_search_near_first manhattan_dist 1 1 tree [0] = [[2]].
Proof. reflexivity. Qed.
