(** * Ranking by a rational key

    Some distances are irrational, but come in the same order as a rational key. Counting the
    smaller keys turns each key into a natural, and then [Ranking] and [Determined] apply. *)

From Coq Require Import QArith Lqa.
From KNN Require Export Determined.
Local Open Scope nat_scope.

(** How many of [keys] are less than [x]. *)
Definition rank (keys : list Q) (x : Q) : nat :=
  length (filter (fun y => negb (Qle_bool x y)) keys).

Definition with_ranks {P} (key : P -> Q) (rows : list (P * label)) : list (nat * (P * label)) :=
  let keys := map (fun r => key (fst r)) rows in
  map (fun r => (rank keys (key (fst r)), r)) rows.

(** The first [K] rows by key, and among equal keys by position. *)
Definition nearest_by_key {P} (key : P -> Q) (K : nat) (rows : list (P * label)) :=
  map snd (firstn K (sort_by fst (with_ranks key rows))).

(** Each row goes on a line, as far from the query as its rank. *)
Definition is_determined_by_key {P} (key : P -> Q) (K : nat) (rows : list (P * label))
    (outcome : option label) : bool :=
  let on_a_line := map (fun r => ([fst r], snd (snd r))) (with_ranks key rows) in
  is_determined manhattan_dist K on_a_line [0] outcome.

(** The same two for a rational distance [D], which is its own key. *)
Definition nearest_by_distance {P} (D : P -> P -> Q) (K : nat) (rows : list (P * label))
    (query : P) :=
  nearest_by_key (D query) K rows.

Definition is_determined_by_distance {P} (D : P -> P -> Q) (K : nat) (rows : list (P * label))
    (query : P) (outcome : option label) : bool :=
  is_determined_by_key (D query) K rows outcome.

(** [IsNearest] for a distance that need not be a natural. [no_farther a b] says that
    the point [a] is at most as far from the query as [b]. *)
Definition IsNearestBy {P} (no_farther : P -> P -> Prop) (K : nat)
    (rows near : list (P * label)) : Prop :=
  length near = Nat.min K (length rows) /\
  exists far, Permutation rows (near ++ far) /\
    forall a b, In a near -> In b far -> no_farther (fst a) (fst b).

(** A smaller key has fewer keys below it: it is not below itself, but is below the greater one. *)
Lemma rank_le keys x y : In y keys -> rank keys x <= rank keys y <-> (x <= y)%Q.
Proof.
  assert (Hmono : forall l a b, (a <= b)%Q -> rank l a <= rank l b).
  { unfold rank. intros l a b Hab. induction l as [| z l IH]; simpl; [easy |].
    pose proof (Qle_bool_iff a z). pose proof (Qle_bool_iff b z).
    destruct (Qle_bool a z), (Qle_bool b z); simpl; try lia. intuition (easy || lra). }
  intros (before & after & ->)%in_split. split; [| apply Hmono].
  intros Hranks. apply Qnot_lt_le. intros Hlt.
  pose proof (Hmono before _ _ (Qlt_le_weak _ _ Hlt)).
  pose proof (Hmono after _ _ (Qlt_le_weak _ _ Hlt)).
  unfold rank in *. rewrite !filter_app, !app_length in Hranks. simpl in Hranks.
  rewrite (proj2 (Qle_bool_iff y y) (Qle_refl y)) in Hranks.
  destruct (Qle_bool x y) eqn:E; [apply Qle_bool_iff in E; lra | simpl in Hranks; lia].
Qed.

Lemma sort_by_map {A B} (f : A -> B) key l :
  sort_by key (map f l) = map f (sort_by (fun x => key (f x)) l).
Proof.
  induction l as [| x l IH]; simpl; [easy |]. rewrite IH. clear IH.
  induction (sort_by _ l) as [| y sorted IH]; simpl; [easy |].
  destruct (key (f x) <=? key (f y)); simpl; congruence.
Qed.

Lemma nearest_map_inv {A B} (f : A -> B) key K items mapped :
  IsNearest key K (map f items) mapped ->
  exists near, mapped = map f near /\ IsNearest (fun x => key (f x)) K items near.
Proof.
  intros (Hlen & others & Hsplit & Hle). symmetry in Hsplit.
  apply Permutation_map_inv in Hsplit as (both & E & Hsplit). symmetry in E.
  apply map_eq_app in E as (near & far & -> & <- & <-). exists near. split; [easy |].
  split; [now rewrite !map_length in Hlen |]. exists far. split; [easy |].
  intros a b Ha Hb. apply Hle; now apply in_map.
Qed.

Section AnyKey.
  Context {P : Type} (key : P -> Q) (no_farther : P -> P -> Prop).
  Hypothesis key_orders : forall a b, (key a <= key b)%Q <-> no_farther a b.
  Notation rank_in rows :=
    (fun r : P * label => rank (map (fun r : P * label => key (fst r)) rows) (key (fst r))).

  Lemma nearest_by_rank K rows near :
    IsNearest (rank_in rows) K rows near <-> IsNearestBy no_farther K rows near.
  Proof.
    apply and_iff_compat_l. split; intros (far & Hsplit & Hle); exists far; (split; [easy |]);
      intros a b Ha Hb; specialize (Hle a b Ha Hb);
      apply (in_right_part _ _ _ _ Hsplit), (in_map (fun r => key (fst r))) in Hb.
    - now apply key_orders, (rank_le _ _ _ Hb).
    - now apply (rank_le _ _ _ Hb), key_orders.
  Qed.

  (** For any key that orders points as the distance does, the first [K] rows by (key, row)
      are a valid nearest set. *)
  Theorem nearest_by_key_correct : forall K rows,
    IsNearestBy no_farther K rows (nearest_by_key key K rows).
  Proof.
    intros. unfold nearest_by_key, with_ranks. rewrite sort_by_map, firstn_map, map_map, map_id.
    apply nearest_by_rank, first_are_nearest.
  Qed.

  (** For any such key, the class counts decide whether all valid nearest sets give an outcome. *)
  Theorem is_determined_by_key_spec : forall K rows outcome, 0 < K ->
    is_determined_by_key key K rows outcome = true <->
    forall near, IsNearestBy no_farther K rows near -> IsVote outcome (map snd near).
  Proof.
    intros K rows outcome HK. unfold is_determined_by_key, with_ranks.
    rewrite is_determined_spec, map_map by easy. setoid_rewrite <- nearest_by_rank.
    assert (Hline : forall n, manhattan_dist [0] [n] = n) by (simpl; unfold abs_diff; lia).
    split.
    - intros H near Hnear. erewrite map_ext, <- map_map; [apply H, nearest_map | easy].
      unfold IsNearest, all_in_leb. cbn [fst]. now setoid_rewrite Hline.
    - intros H ? (near & -> & Hnear)%nearest_map_inv. rewrite map_map. apply H.
      unfold IsNearest, all_in_leb in Hnear. cbn [fst] in Hnear. now setoid_rewrite Hline in Hnear.
  Qed.
End AnyKey.

(** For any rational distance, such as the inner product or Jaccard's, the first [K] rows by
    (distance, row) are a valid nearest set. *)
Theorem nearest_by_distance_correct : forall P (D : P -> P -> Q) K rows query,
  IsNearestBy (fun x y => D query x <= D query y)%Q K rows (nearest_by_distance D K rows query).
Proof. intros. now apply nearest_by_key_correct. Qed.

(** For any rational distance, the class counts decide whether all valid nearest sets give an
    outcome. *)
Theorem is_determined_by_distance_spec : forall P (D : P -> P -> Q) K rows query outcome, 0 < K ->
  is_determined_by_distance D K rows query outcome = true <->
  forall near, IsNearestBy (fun x y => D query x <= D query y)%Q K rows near ->
    IsVote outcome (map snd near).
Proof. intros. now apply is_determined_by_key_spec. Qed.

Example equal_keys_go_by_position :
  nearest_by_key id 2 [(1 # 2, 7); (-3 # 1, 8); (2 # 4, 9)] = [(-3 # 1, 8); (1 # 2, 7)].
Proof. reflexivity. Qed.
