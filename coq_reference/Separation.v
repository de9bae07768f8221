(** * Separated sets and the matching bound *)

From KNN Require Export Ranking Triangle.

(** For an r-separated set [gap] is 2r, or (2r)^2 if [D] is squared. Exactly [gap] is allowed. *)
Definition conflict (D : dist_metric) (gap : nat) (a b : row) : bool :=
  negb (snd a =? snd b) && (D (fst a) (fst b) <? gap).

Definition is_separated (D : dist_metric) (gap : nat) (rows : list row) : bool :=
  forallb (fun a => forallb (fun b => negb (conflict D gap a b)) rows) rows.

(** Each pair of row numbers is a conflict, and no row is in two pairs. *)
Definition is_matching (D : dist_metric) (gap : nat) (rows : list row)
    (pairs : list (nat * nat)) : bool :=
  let ends := map fst pairs ++ map snd pairs in
  forallb (fun i => count ends i =? 1) ends &&
  forallb (fun '(i, j) =>
    match nth_error rows i, nth_error rows j with
    | Some a, Some b => conflict D gap a b
    | _, _ => false
    end) pairs.

Lemma separated_spec D gap rows a b :
  is_separated D gap rows = true -> In a rows -> In b rows -> conflict D gap a b = false.
Proof.
  unfold is_separated. rewrite forallb_forall. intros H Ha%H Hb.
  rewrite forallb_forall in Ha. now apply negb_true_iff, Ha.
Qed.

(** ** 1-NN on a separated set *)

(** If every row that rivals [p] at [z] is within [gap] of [p], they all share its label. *)
Lemma nearest_shares_label D gap rows p c z near :
  is_separated D gap rows = true -> In (p, c) rows ->
  (forall e : row, In e rows -> D z (fst e) <= D z p -> D p (fst e) < gap) ->
  IsNearestSet D 1 rows z near -> map snd near = [c].
Proof.
  intros Hsep Hp Hclose (Hlen & far & Hsplit & Hle).
  destruct rows as [| first rest]; [easy |]. destruct near as [| e [|]]; try easy.
  assert (He : In e (first :: rest)) by (rewrite Hsplit; now left).
  pose proof (separated_spec _ _ _ _ _ Hsep Hp He) as Hpeace.
  rewrite Hsplit in Hp. destruct Hp as [-> | Hfar]; [easy |].
  apply andb_false_iff in Hpeace as [Hsame%negb_false_iff%Nat.eqb_eq | Hapart%Nat.ltb_ge].
  - simpl in *. congruence.
  - specialize (Hclose e He (Hle e _ (in_eq _ _) Hfar)). simpl in Hapart. lia.
Qed.

Section Separated.
  Variables (k : nat) (rows near : list row) (p x z : datapt) (c : label).
  Hypothesis equal_lengths : forall r : row, In r rows -> length (fst r) = k.
  Hypothesis x_length : length x = k.
  Hypothesis z_length : length z = k.
  Hypothesis p_is_a_row : In (p, c) rows.

  Let p_length : length p = k := equal_lengths _ p_is_a_row.

  (** On an r-separated set, 1-NN gives a row's label everywhere closer than r to it. *)
  Theorem separated_nearest_label : forall D r,
    IsMetric k D -> is_separated D (2 * r) rows = true -> D p z < r ->
    IsNearestSet D 1 rows z near -> map snd near = [c].
  Proof.
    (* Idea: a row that is as near to [z] as [p] is lies closer than 2r to [p], so it has the same
       label. *)
    intros D r [Hcomm Htriangle] Hsep Hz.
    apply (nearest_shares_label _ _ _ p _ _ _ Hsep p_is_a_row).
    intros e He%equal_lengths. rewrite (Hcomm z p).
    pose proof (Htriangle p z (fst e) p_length z_length He). lia.
  Qed.

  (** So a query within t of a row keeps that row's label under any move shorter than r - t. *)
  Theorem separated_radius : forall D r t,
    IsMetric k D -> is_separated D (2 * r) rows = true -> D p x <= t -> D x z < r - t ->
    IsNearestSet D 1 rows z near -> map snd near = [c].
  Proof.
    intros D r t Hmetric Hsep Hx Hz. apply (separated_nearest_label D r); auto.
    pose proof (proj2 Hmetric p x z p_length x_length z_length). lia.
  Qed.

  (** Euclidean 1-NN is also constant within r of each row. [r2] is the square of r. *)
  Theorem separated_nearest_label_euclidean : forall r2,
    is_separated sq_euclidean_dist (4 * r2) rows = true -> sq_euclidean_dist p z < r2 ->
    IsNearestSet sq_euclidean_dist 1 rows z near -> map snd near = [c].
  Proof.
    intros r2 Hsep Hz. apply (nearest_shares_label _ _ _ p _ _ _ Hsep p_is_a_row).
    intros e He%equal_lengths. rewrite (sq_euclidean_comm z p).
    pose proof (sq_euclidean_triangle 1 1 k p z (fst e) p_length z_length He). lia.
  Qed.

  (** And so a Euclidean query within t of a row has a radius of at least r - t. *)
  Theorem separated_radius_euclidean : forall r t,
    is_separated sq_euclidean_dist (4 * (r * r)) rows = true ->
    sq_euclidean_dist p x <= t * t -> sq_euclidean_dist x z < (r - t) * (r - t) ->
    IsNearestSet sq_euclidean_dist 1 rows z near -> map snd near = [c].
  Proof.
    intros r t Hsep Hx Hz. apply (separated_nearest_label_euclidean _ Hsep).
    remember (r - t) as s. assert (0 < s) by (destruct s; lia). replace r with (t + s) by lia.
    now apply (sq_euclidean_two_legs k p x z).
  Qed.
End Separated.

Example a_gap_of_exactly_2r_is_allowed :
  let rows := [([0], 7); ([4], 8)] in
  is_separated manhattan_dist (2 * 2) rows = true /\
  is_separated sq_euclidean_dist (4 * (2 * 2)) rows = true /\
  is_nearest_set manhattan_dist 1 rows [1] [([0], 7)] = true /\
  (* At distance r itself the other label is a valid answer. *)
  is_nearest_set manhattan_dist 1 rows [2] [([4], 8)] = true.
Proof. easy. Qed.

(** ** The matching bound *)

(** Choose from each pair an end that is not kept. No two pairs yield the same row. *)
Lemma one_dropped_from_each_pair kept : forall pairs : list (nat * nat),
  (forall i j, In (i, j) pairs -> ~ (In i kept /\ In j kept)) ->
  exists dropped, length dropped = length pairs /\ (forall i, In i dropped -> ~ In i kept) /\
    forall i, count dropped i <= count (map fst pairs ++ map snd pairs) i.
Proof.
  induction pairs as [| [i j] pairs IH]; intros H; [now exists [] |].
  destruct IH as (dropped & Hlen & Hout & Hcount); [auto with datatypes |].
  specialize (H i j (in_eq _ _)). destruct (in_dec Nat.eq_dec i kept);
    [exists (j :: dropped) | exists (i :: dropped)];
    (repeat split; [simpl; lia | intros x [<- | ?]; auto; tauto |]);
    intros x; specialize (Hcount x); cbn [map fst snd]; rewrite count_app, !count_cons in *; lia.
Qed.

Lemma no_dup_by_counts l : NoDup l <-> forall x, count l x <= 1.
Proof.
  rewrite (NoDup_count_occ Nat.eq_dec). enough (H : forall x, count_occ Nat.eq_dec l x = count l x)
    by now setoid_rewrite H.
  intros x. induction l as [| h l IH]; [easy |]. rewrite count_cons. simpl.
  destruct (Nat.eq_dec h x), (Nat.eqb_spec x h); lia.
Qed.

(** A matching of m conflicts shows that no separated subset has more than n - m rows.
    [kept] lists the subset's row numbers, and [subset] those rows. *)
Theorem matching_bound : forall D gap rows pairs kept subset,
  is_matching D gap rows pairs = true ->
  NoDup kept -> map (nth_error rows) kept = map Some subset -> is_separated D gap subset = true ->
  length subset <= length rows - length pairs.
Proof.
  (* Idea: a separated subset lacks an end of each pair. Those ends and the kept rows are distinct
     row numbers, of which there are only n. *)
  intros * [Honce Hconflicts]%andb_prop Hkept Hsubset Hsep. rewrite forallb_forall in *.
  assert (Hrow : forall i, In i kept -> exists r, nth_error rows i = Some r /\ In r subset).
  { intros i Hi%(in_map (nth_error rows)). rewrite Hsubset, in_map_iff in Hi. firstorder. }
  destruct (one_dropped_from_each_pair kept pairs) as (dropped & <- & Hout & Hcount).
  { intros i j Hpair%Hconflicts [(a & Ea & Ha)%Hrow (b & Eb & Hb)%Hrow].
    now rewrite Ea, Eb, (separated_spec _ _ _ _ _ Hsep Ha Hb) in Hpair. }
  enough (H : length (kept ++ dropped) <= length (seq 0 (length rows))).
  { apply (f_equal (@length _)) in Hsubset. rewrite app_length, seq_length, !map_length in *. lia. }
  apply NoDup_incl_length.
  - rewrite no_dup_by_counts in *. intros i.
    specialize (Hkept i). specialize (Hout i). specialize (Hcount i). specialize (Honce i).
    rewrite count_app. rewrite !count_pos, ?Nat.eqb_eq in *. unfold label in *. lia.
  - intros i Hi. apply in_seq. split; [lia |]. apply nth_error_Some.
    apply in_app_or in Hi as [(r & -> & _)%Hrow | Hi%count_pos]; [easy |].
    assert (In i (map fst pairs ++ map snd pairs)) as [H | H]%in_app_or
      by (apply count_pos; specialize (Hcount i); unfold label in *; lia);
      apply in_map_iff in H as ([a b] & <- & H%Hconflicts); simpl;
      now destruct (nth_error rows a), (nth_error rows b).
Qed.

(** One conflict among three rows, and a separated subset that meets the bound. *)
Example the_bound_is_met :
  is_matching manhattan_dist 4 [([0], 7); ([1], 8); ([9], 8)] [(0, 1)] = true /\
  is_separated manhattan_dist 4 [([0], 7); ([9], 8)] = true.
Proof. easy. Qed.
