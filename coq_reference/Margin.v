(** * The margin bound *)

From KNN Require Export Ranking Triangle.

(** 2t < b - a. *)
Definition within_margin (a b t : nat) : bool := 2 * t + a <? b.

(** 2 sqrt t < sqrt b - sqrt a, with the roots squared away. *)
Definition within_sq_margin (a b t : nat) : bool :=
  let slack := b - a - 4 * t in
  16 * a * t <? slack * slack.

(** [a] reaches a majority's worth of rows of class [c]. [b] reaches enough rows of the
    other classes to deny that majority; if there are too few, nothing can deny it. *)
Definition margin_certifies (within : nat -> nat -> nat -> bool) (D : dist_metric) (K : nat)
    (rows : list row) (c : label) (x z : datapt) : bool :=
  let m := K / 2 + 1 in
  let friends := filter (fun r : row => snd r =? c) rows in
  let enemies := filter (fun r : row => negb (snd r =? c)) rows in
  match kth_distance D m friends x, kth_distance D (K - m + 1) enemies x with
  | Some a, Some b => within a b (D x z)
  | Some _, None => true
  | None, _ => false
  end.

(** A move from [x] to [z] that passes the test [within] keeps every point within [a] of [x]
    strictly nearer than every point at least [b] from [x]. *)
Definition KeepsApart (k : nat) (within : nat -> nat -> nat -> bool) (D : dist_metric) : Prop :=
  forall a b x z f e, length x = k -> length z = k -> length f = k -> length e = k ->
  within a b (D x z) = true -> D x f <= a -> b <= D x e -> D z f < D z e.

(** Where the test passes, every valid nearest set at [z] votes [c]. *)
Definition MarginHolds (k : nat) (within : nat -> nat -> nat -> bool) (D : dist_metric) : Prop :=
  forall K rows c x z near,
  0 < K -> length x = k -> length z = k -> (forall r : row, In r rows -> length (fst r) = k) ->
  margin_certifies within D K rows c x z = true ->
  IsNearestSet D K rows z near -> IsPlurality c (map snd near).

Lemma count_labels {P} (rows : list (P * label)) c :
  count (map snd rows) c = length (filter (fun r : P * label => snd r =? c) rows).
Proof.
  induction rows as [| r rows IH]; [easy |]. simpl. rewrite count_cons, IH, Nat.eqb_sym.
  now destruct (snd r =? c).
Qed.

(** Two uses of the pigeonhole principle, among the rows of one [kind]. *)
Lemma left_out {A} (kind close : A -> bool) rows near far : Permutation rows (near ++ far) ->
  length (filter kind near) < length (filter close (filter kind rows)) ->
  exists r, In r far /\ close r = true.
Proof.
  intros Hsplit%(filter_perm kind). rewrite filter_app in Hsplit.
  rewrite (filter_length_app _ _ _ _ Hsplit).
  pose proof (filter_length_le close (filter kind near)).
  destruct (filter close (filter kind far)) as [| r rest] eqn:E; [simpl; lia |].
  exists r. pose proof (in_eq r rest) as Hr. now rewrite <- E, !filter_In in Hr.
Qed.

Lemma let_in {A} (kind close : A -> bool) rows near far : Permutation rows (near ++ far) ->
  length (filter close (filter kind rows)) < length (filter kind near) ->
  exists r, In r near /\ close r = false.
Proof.
  intros Hsplit%(filter_perm kind). rewrite filter_app in Hsplit.
  rewrite (filter_length_app _ _ _ _ Hsplit). intros Hfew.
  destruct (filter_witness close (filter kind near)) as (r & [? _]%filter_In & ?); [lia | eauto].
Qed.

(** If [near] has too few friends, a close friend was left out while a distant enemy got in. *)
Lemma margin_from_keeps_apart k within D : KeepsApart k within D -> MarginHolds k within D.
Proof.
  (* Idea: count the seats to find such a friend and such an enemy. The move keeps that friend
     nearer than that enemy, so [near] was not a nearest set. *)
  (* Name the majority [m], and keep only the two facts about it that matter. *)
  intros Hapart K rows c x z near HK Hx Hz Hrows Hcert (Hlen & far & Hsplit & Hle).
  unfold margin_certifies in Hcert. set (m := K / 2 + 1) in *.
  assert (Hm : K < 2 * m /\ m <= K).
  { pose proof (Nat.div_mod K 2). pose proof (Nat.mod_upper_bound K 2). lia. }
  clearbody m. set (friend := fun r : row => snd r =? c) in *.
  set (enemy := fun r : row => negb (snd r =? c)) in *.
  (* With [m] friends in [near], the vote is won. So suppose that there are fewer. *)
  apply majority_wins. rewrite count_labels, map_length.
  change (length near < 2 * length (filter friend near)).
  destruct (le_lt_dec m (length (filter friend near))) as [| Hfew]; [lia | exfalso].
  (* At least [m] friends lie within [a] of [x]. So one of them, [f], was left out. *)
  pose proof (kth_distance_spec D m (filter friend rows) x ltac:(lia)) as Ha.
  pose proof (kth_distance_spec D (K - m + 1) (filter enemy rows) x ltac:(lia)) as Hb.
  destruct (kth_distance D m _ x) as [a |]; [| easy].
  destruct (left_out friend (fun r => D x (fst r) <=? a) _ _ _ Hsplit) as (f & Hf & Hfa); [lia |].
  (* Enemies hold more seats than there are enemies nearer than [b]. So one of them, [e], is at
     least [b] from [x]. *)
  assert (Hmany : K - m + 1 <= length (filter enemy near)).
  { pose proof (filter_length_split friend near : _ + length (filter enemy near) = _).
    rewrite Hsplit, app_length in Hlen. destruct far; [easy | simpl in Hlen; lia]. }
  destruct (kth_distance D (K - m + 1) _ x) as [b |];
    [| rewrite (filter_length_app _ _ _ _ Hsplit) in Hb; lia].
  destruct (let_in enemy (fun r => D x (fst r) <? b) _ _ _ Hsplit) as (e & He & Heb); [lia |].
  (* [Hle] says that [e] is no farther from [z] than [f] is, and [Hapart] says the opposite. *)
  apply Nat.leb_le in Hfa. apply Nat.ltb_ge in Heb. apply (proj1 (Nat.le_ngt _ _) (Hle e f He Hf)).
  apply (Hapart a b x); eauto using in_left_part, in_right_part.
Qed.

(** The margin bound. Under the triangle inequality, every valid nearest set votes [c]
    at every [z] with 2 D(x, z) < b - a. *)
Theorem margin_bound : forall k D, IsMetric k D -> MarginHolds k within_margin D.
Proof.
  (* Idea: after a move of t, the friend is within a + t and the enemy at least b - t away. *)
  (* It is enough to compare one friend [f] within [a] with one enemy [e] at [b] or beyond. *)
  intros k D [Hcomm Htriangle]. apply margin_from_keeps_apart.
  intros a b x z f e Hx Hz Hf He Hwithin%Nat.ltb_lt Hfa Heb.
  (* Use the triangle inequality once for each. *)
  pose proof (Htriangle z x f Hz Hx Hf). pose proof (Htriangle x z e Hx Hz He).
  (* With symmetry, the rest is linear arithmetic. *)
  pose proof (Hcomm x z). lia.
Qed.

(** The margin bound holds for Manhattan distance. *)
Theorem margin_bound_manhattan : forall k, MarginHolds k within_margin manhattan_dist.
Proof. intros. apply margin_bound, manhattan_is_metric. Qed.

(** The margin bound holds for Chebyshev distance. *)
Theorem margin_bound_chebyshev : forall k, MarginHolds k within_margin chebyshev_dist.
Proof. intros. apply margin_bound, chebyshev_is_metric. Qed.

(** Weights for [sq_euclidean_triangle] under which two moves of [t] do not span the margin. *)
Lemma margin_weights a b t : within_sq_margin a b t = true ->
  exists p q, 0 < p /\ 0 < q /\ (p + 2 * q) * (2 * p * t + q * a) < p * q * b.
Proof.
  intros H%Nat.ltb_lt. remember (b - a - 4 * t) as slack.
  assert (0 < slack) by (destruct slack; lia). replace b with (slack + a + 4 * t) by lia.
  exists (slack + 4 * a), (slack + 4 * t).
  apply (Nat.mul_lt_mono_pos_l (slack + 2 * a + 2 * t)) in H; lia.
Qed.

(** The margin bound holds for Euclidean distance, stated on the squares. *)
Theorem margin_bound_euclidean : forall k, MarginHolds k within_sq_margin sq_euclidean_dist.
Proof.
  (* Idea: the same two triangles as in [margin_bound], each in the weighted form that holds for
     squares. [margin_weights] picks the weights. *)
  intros k. apply margin_from_keeps_apart.
  intros a b x z f e Hx Hz Hf He (p & q & Hp & Hq & Hgap)%margin_weights Hfa Heb.
  apply Nat.nle_gt. intros Hovertaken.
  pose proof (sq_euclidean_legs p q k z x f _ _ Hz Hx Hf (le_n _) Hfa) as Hfriend.
  pose proof (sq_euclidean_legs (p + q) q k x z e _ _ Hx Hz He (le_n _) Hovertaken) as Henemy.
  rewrite (sq_euclidean_comm z x) in Hfriend.
  apply (Nat.mul_le_mono_l _ _ ((p + q) * q)) in Heb. rewrite <- Heb in Henemy.
  apply (Nat.mul_le_mono_l _ _ (p + 2 * q)) in Hfriend. apply (Nat.mul_le_mono_l _ _ p) in Henemy.
  apply (Nat.mul_lt_mono_pos_l (p + q)) in Hgap; lia.
Qed.

(** From 0 the second friend is at 1 and the second enemy at 9: safe up to 3, and not at 4. *)
Example safe_up_to_three :
  let rows := [([0], 7); ([1], 7); ([8], 8); ([9], 8)] in
  map (margin_certifies within_margin manhattan_dist 3 rows 7 [0]) [[3]; [4]] = [true; false] /\
  map (margin_certifies within_sq_margin sq_euclidean_dist 3 rows 7 [0]) [[3]; [4]] = [true; false].
Proof. easy. Qed.
