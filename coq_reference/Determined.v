(** * Outcomes that no choice among tied rows can change *)

From KNN Require Export Classify Contest Ranking.

(** Rows strictly inside the K-th distance always vote; those at it share the other seats. *)
Definition is_determined (D : dist_metric) (K : nat) (rows : list row) (query : datapt)
    (outcome : option label) : bool :=
  match kth_distance D K rows query with
  | Some radius =>
      let inside := filter (fun r : row => D query (fst r) <? radius) rows in
      let tied := filter (fun r : row => D query (fst r) =? radius) rows in
      is_forced (map snd inside) (map snd tied) (K - length inside) outcome
  | None => is_vote outcome (map snd rows)
  end.

(** Every valid nearest set gives this outcome. *)
Definition Determined (D : dist_metric) (K : nat) (rows : list row) (query : datapt)
    (outcome : option label) : Prop :=
  forall near, IsNearestSet D K rows query near -> IsVote outcome (map snd near).

(** ** A nearest set is all the rows inside the K-th distance and some of those at it *)
Section Boundary.
  Variables (key : row -> nat) (K radius : nat) (rows : list row).
  Notation inside := (filter (fun r : row => key r <? radius)).
  Notation tied := (filter (fun r : row => key r =? radius)).
  Notation outside := (filter (fun r : row => radius <? key r)).
  Notation within := (filter (fun r : row => key r <=? radius)).
  Hypothesis few_inside : length (inside rows) < K.
  Hypothesis enough_within : K <= length (within rows).

  Lemma three_zones l : Permutation l (inside l ++ tied l ++ outside l).
  Proof.
    induction l as [| x l IH]; simpl; [easy |]. rewrite IH at 1.
    destruct (Nat.ltb_spec (key x) radius), (Nat.eqb_spec (key x) radius),
      (Nat.ltb_spec radius (key x)); try lia; rearrange.
  Qed.

  Lemma within_length l : length (within l) = length (inside l) + length (tied l).
  Proof.
    induction l as [| x l IH]; simpl; [easy |].
    destruct (Nat.ltb_spec (key x) radius), (Nat.eqb_spec (key x) radius),
      (Nat.leb_spec (key x) radius); simpl; lia.
  Qed.

  Lemma enough_rows : Nat.min K (length rows) = K.
  Proof. apply Nat.min_l. rewrite enough_within. apply filter_length_le. Qed.

  Lemma radius_divides near far :
    length near = K -> Permutation rows (near ++ far) -> all_in_leb key near far ->
    outside near = [] /\ inside far = [].
  Proof.
    intros Hlen Hsplit Hle. pose proof few_inside as Hfew. pose proof enough_within as Henough.
    rewrite (filter_length_app _ _ _ _ Hsplit) in Hfew.
    rewrite (filter_length_app _ _ _ _ Hsplit) in Henough.
    split; apply filter_none; intros x Hx; apply not_true_iff_false; intros Hwrong%Nat.ltb_lt.
    - rewrite (filter_none _ far) in Henough
        by (intros b ?%(Hle x b Hx); apply Nat.leb_gt; lia).
      enough (length (within near) < length near) by (simpl in *; lia).
      apply filter_length_lt with x; [easy | now apply Nat.leb_gt].
    - rewrite (filter_all _ near) in Hfew; [lia |].
      intros a Ha. specialize (Hle a x Ha Hx). apply Nat.ltb_lt. lia.
  Qed.

  Lemma nearest_is_a_seating near : IsNearest key K rows near ->
    Permutation (inside rows ++ tied near) near /\
    Seating (map snd (tied rows)) (K - length (inside rows)) (map snd (tied near)).
  Proof.
    intros (Hlen & far & Hsplit & Hle). rewrite enough_rows in Hlen.
    destruct (radius_divides near far Hlen Hsplit Hle) as [Hout Hin].
    assert (Hnear : Permutation (inside rows ++ tied near) near).
    { rewrite (filter_perm _ _ _ Hsplit), filter_app, Hin.
      etransitivity; [| symmetry; apply three_zones]. rewrite Hout. rearrange. }
    repeat split; [easy | |].
    - apply Permutation_length in Hnear. rewrite map_length, app_length in *. unfold row in *. lia.
    - intros x. rewrite (count_perm _ _ x (Permutation_map snd (filter_perm _ _ _ Hsplit))).
      rewrite filter_app, map_app, count_app. apply Nat.le_add_r.
  Qed.

  Lemma seating_is_nearest chosen :
    Seating (map snd (tied rows)) (K - length (inside rows)) chosen ->
    exists picked, map snd picked = chosen /\ IsNearest key K rows (inside rows ++ picked).
  Proof.
    intros [Hlen [rest Hrest]%complete_bag]. symmetry in Hrest.
    apply Permutation_map_inv in Hrest as (both & E & Htied). symmetry in E.
    apply map_eq_app in E as (picked & passed & -> & <- & _). exists picked. split; [easy |].
    split; [rewrite enough_rows, app_length, map_length in *; unfold row in *; lia |].
    exists (passed ++ outside rows).
    split; [rewrite (three_zones rows) at 1; rewrite Htied; rearrange |].
    intros a b Ha Hb. transitivity radius.
    - apply in_app_or in Ha as [Ha | Ha%(in_left_part _ _ _ _ Htied)];
        apply filter_In in Ha as [_ Ha]; rewrite ?Nat.ltb_lt, ?Nat.eqb_eq in Ha; lia.
    - apply in_app_or in Hb as [Hb%(in_right_part _ _ _ _ Htied) | Hb];
        apply filter_In in Hb as [_ Hb]; rewrite ?Nat.ltb_lt, ?Nat.eqb_eq in Hb; lia.
  Qed.

  Lemma forced_iff_all_agree outcome :
    is_forced (map snd (inside rows)) (map snd (tied rows)) (K - length (inside rows)) outcome
      = true <->
    forall near, IsNearest key K rows near -> IsVote outcome (map snd near).
  Proof.
    rewrite is_forced_spec
      by (rewrite map_length; pose proof (within_length rows); unfold row in *; lia).
    split.
    - intros H near [Hnear Hvote%H]%nearest_is_a_seating. rewrite <- map_app in Hvote.
      eauto using vote_perm, Permutation_map.
    - intros H chosen (picked & <- & Hvote%H)%seating_is_nearest. now rewrite <- map_app.
  Qed.
End Boundary.

(** The class counts decide whether all valid nearest sets give an outcome. *)
Theorem is_determined_spec : forall D K rows query outcome, 0 < K ->
  is_determined D K rows query outcome = true <-> Determined D K rows query outcome.
Proof.
  (* Idea: the valid nearest sets are exactly the ways to fill the remaining seats from the tied
     rows, and [is_forced] decides whether all of those agree. *)
  (* Ask whether there is a K-th distance, and keep what [kth_distance_spec] says of it. *)
  intros D K rows query outcome Hkth%(kth_distance_spec D K rows query).
  unfold is_determined, Determined, IsNearestSet. destruct (kth_distance D K rows query).
  - (* There is. [Hkth] is what the lemma that matches nearest sets with seatings asks for. *)
    now apply (forced_iff_all_agree (fun r => D query (fst r))).
  - (* There are fewer than [K] rows. Then every nearest set is all of them, in some order. *)
    rewrite is_vote_spec. split.
    + intros H near ?%nearest_of_few; [eauto using vote_perm, Permutation_map | lia].
    + intros H. apply H, nearest_of_few; [lia | easy].
Qed.

(** Any implementation that votes among a valid nearest set returns a determined outcome,
    whatever order it was given the rows in. *)
Theorem determined_in_any_order : forall D K rows query outcome shuffled near answer,
  0 < K -> is_determined D K rows query outcome = true -> Permutation rows shuffled ->
  IsNearestSet D K shuffled query near -> IsVote answer (map snd near) -> answer = outcome.
Proof.
  intros * HK Hdetermined%is_determined_spec Hperm Hnear Hanswer; [| easy].
  apply (vote_unique _ _ _ Hanswer), Hdetermined. now apply (nearest_perm _ _ _ _ _ _ Hnear).
Qed.

Lemma nearest_map {A B} (f : A -> B) key K items near :
  IsNearest (fun x => key (f x)) K items near -> IsNearest key K (map f items) (map f near).
Proof.
  intros (Hlen & far & Hsplit & Hle). split; [now rewrite !map_length |].
  exists (map f far). split; [now rewrite Hsplit, map_app |].
  intros ? ? (a & <- & ?)%in_map_iff (b & <- & ?)%in_map_iff. auto.
Qed.

(** [classify] returns the outcome whenever that is determined. *)
Theorem classify_determined : forall D K k data labels query outcome,
  dist_metric_wf D -> 0 < K -> (forall p, In p data -> length p = k) ->
  is_determined D K (combine data (lookup_labels labels data)) query outcome = true ->
  classify D K k data labels query = outcome.
Proof.
  intros * Hwf HK Hlen Hdetermined. unfold lookup_labels in Hdetermined.
  rewrite combine_with_map in Hdetermined.
  eapply (determined_in_any_order _ _ _ _ _ _ _ _ HK Hdetermined); [reflexivity | |].
  - apply nearest_map, (search_built_tree far_first); eassumption.
  - rewrite map_map. apply plurality_votes.
Qed.

(** Two rows tie for the one seat. That matters only if their labels differ. *)
Example when_a_tie_matters :
  is_determined manhattan_dist 1 [([0], 7); ([2], 7)] [1] (Some 7) = true /\
  is_determined manhattan_dist 1 [([0], 7); ([2], 8)] [1] (Some 7) = false.
Proof. easy. Qed.
