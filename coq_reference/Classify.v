(** * The classifier *)

From KNN Require Export LabelTable Plurality Search.

Definition classify (D : dist_metric) (K k : nat) (dataset : list datapt)
    (labeltable : LabelTable.t label) (query : datapt) : option label :=
  let neighbors := knn_search D K k (build_kdtree k dataset) query in
  fst (plurality (lookup_labels labeltable neighbors)).

(** The four theorems below share these hypotheses. *)
Section Correctness.
  Variables (D : dist_metric) (K k : nat) (data : list datapt).
  Variables (labels : LabelTable.t label) (query : datapt).
  Hypothesis D_wf : dist_metric_wf D.
  Hypothesis K_positive : 0 < K.
  Hypothesis k_positive : 0 < k.
  Hypothesis equal_lengths : forall p, In p data -> length p = k.
  Hypothesis enough_data : K <= length data.
  Hypothesis all_labelled : forall p, In p data -> LabelTable.In p labels.

  Let neighbors := knn_search D K k (build_kdtree k data) query.

  Lemma classify_votes : exists near far classes,
    Permutation data (near ++ far) /\ length near = K /\ all_in_leb (D query) near far /\
    ClassesOf labels near classes /\ IsVote (classify D K k data labels query) classes.
  Proof.
    (* Idea: join the theorems about the search, the lookup and the vote. *)
    (* The search theorem gives the points left out, [far], and three facts. *)
    destruct (knn_search_build_kdtree_correct D K k data query) as (Hlen & far & Hsplit & Hle);
      auto; [intros ->; simpl in *; lia |].
    (* The witnesses are the lists that [classify] computes. Two clauses are already hypotheses. *)
    exists neighbors, far, (lookup_labels labels neighbors). repeat split; auto.
    - (* There is enough data, so the lesser of [K] and its length is [K]. *)
      now rewrite Nat.min_l in Hlen.
    - (* The neighbours are part of the data, so each has a label. *)
      apply lookup_labels_correct. eauto using in_left_part.
    - (* What is left is the correctness of the vote. *)
      apply plurality_votes.
  Qed.

  (** A label that [classify] returns is the plurality among [K] nearest points. *)
  Theorem classify_correct_some : forall c,
    classify D K k data labels query = Some c ->
    exists near far classes,
      Permutation data (near ++ far) /\ length near = K /\ all_in_leb (D query) near far /\
      ClassesOf labels near classes /\ IsPlurality c classes.
  Proof. intros c E. pose proof classify_votes as H. now rewrite E in H. Qed.

  (** When [classify] returns nothing, the points that the search found have no plurality. *)
  Theorem classify_correct_none :
    classify D K k data labels query = None ->
    forall c, ~ IsPlurality c (lookup_labels labels neighbors).
  Proof. intros E c H%plurality_spec. unfold classify, neighbors in *. congruence. Qed.

  (** Whatever [classify] returns, the matching conclusion holds. *)
  Theorem classify_correct :
    match classify D K k data labels query with
    | Some c => exists near far classes,
        Permutation data (near ++ far) /\ length near = K /\ all_in_leb (D query) near far /\
        ClassesOf labels near classes /\ IsPlurality c classes
    | None => forall c, ~ IsPlurality c (lookup_labels labels neighbors)
    end.
  Proof.
    pose proof classify_correct_some. pose proof classify_correct_none.
    destruct (classify D K k data labels query); auto.
  Qed.

  (** The [None] case without a word of the search, so that any implementation can be held
      to it: some [K] nearest points have no plurality. *)
  Theorem classify_none_spec :
    classify D K k data labels query = None ->
    exists near far classes,
      Permutation data (near ++ far) /\ length near = K /\ all_in_leb (D query) near far /\
      ClassesOf labels near classes /\ forall c, ~ IsPlurality c classes.
  Proof. intros E. pose proof classify_votes as H. now rewrite E in H. Qed.
End Correctness.

(** The hypotheses can be met, and both outcomes occur. *)
Example both_outcomes :
  let data := [[0]; [2]; [3]] in
  let labels := from_items (combine data [7; 8; 8]) in
  (forall p, In p data -> length p = 1 /\ LabelTable.In p labels) /\
  classify manhattan_dist 3 1 data labels [1] = Some 8 /\
  classify manhattan_dist 2 1 data labels [1] = None.
Proof.
  split; [| easy]. intros p [<- | [<- | [<- | []]]]; (split; [easy | now apply LabelTable.mem_2]).
Qed.
