(** * The poisoning bound *)

From KNN Require Export Ranking.

(** How many more votes [c] has than its best rival; 0 if it is not ahead. *)
Definition vote_lead (l : list label) (c : label) : nat :=
  count l c - list_max (map (fun d => if d =? c then 0 else count l d) l).

(** [Edits t old new]: [t] rows were added or removed, anywhere. The others keep their order. *)
Inductive Edits : nat -> list row -> list row -> Prop :=
| NoEdit rows : Edits 0 rows rows
| AddRow t rows a x b : Edits t rows (a ++ b) -> Edits (S t) rows (a ++ x :: b)
| RemoveRow t rows a x b : Edits t rows (a ++ x :: b) -> Edits (S t) rows (a ++ b).

(** No label's count differs by more than [t]. *)
Definition CountsWithin (t : nat) (old new : list label) : Prop :=
  forall c, count old c <= count new c + t /\ count new c <= count old c + t.

Lemma one_more_seat (l : list label) c : forall K,
  count (firstn K l) c <= count (firstn (S K) l) c <= count (firstn K l) c + 1.
Proof.
  induction l as [| h l IH]; intros [| K]; rewrite ?firstn_nil, ?firstn_cons, ?count_cons; try lia.
  - destruct (c =? h); cbn; lia.
  - specialize (IH K). lia.
Qed.

(** A newcomer takes at most one seat, and pushes out at most one holder. *)
Lemma one_newcomer x after : forall before K,
  CountsWithin 1 (firstn K (before ++ after)) (firstn K (before ++ x :: after)).
Proof.
  induction before as [| h before IH]; intros [| K] c; cbn [app]; try (cbn [firstn]; lia);
    rewrite ?firstn_cons, ?count_cons.
  - pose proof (one_more_seat after c K). destruct (c =? x); lia.
  - specialize (IH K c). lia.
Qed.

Lemma one_edit D K query a x b :
  CountsWithin 1 (map snd (nearest_rows D K (a ++ b) query))
                 (map snd (nearest_rows D K (a ++ x :: b) query)).
Proof.
  unfold nearest_rows.
  destruct (sort_by_one_more (fun r : row => D query (fst r)) a x b) as (before & after & -> & ->).
  rewrite <- !firstn_map, !map_app. apply one_newcomer.
Qed.

Lemma many_edits D K query t rows edited : Edits t rows edited ->
  CountsWithin t (map snd (nearest_rows D K rows query)) (map snd (nearest_rows D K edited query)).
Proof.
  induction 1 as [| t rows a x b _ IH | t rows a x b _ IH]; intros c; [lia | |];
    specialize (IH c); pose proof (one_edit D K query a x b c); lia.
Qed.

Lemma vote_lead_spec l c d : d <> c -> vote_lead l c <= count l c - count l d.
Proof.
  intros Hd%Nat.eqb_neq. apply Nat.sub_le_mono_l.
  destruct (in_dec Nat.eq_dec d l) as [Hin | Hout]; [| rewrite count_pos in Hout; lia].
  set (rivals := map (fun d => if d =? c then 0 else count l d) l).
  pose proof (proj1 (list_max_le rivals _) (le_n _)) as Hmax.
  rewrite Forall_forall in Hmax. apply Hmax, in_map_iff. exists d. now rewrite Hd.
Qed.

(** The poisoning bound. In (distance, row) order, a lead of more than 2t votes survives
    [t] edits of the training rows. If fewer than [K] rows remain, all of them vote. *)
Theorem poisoning_bound : forall D K rows query c t edited,
  2 * t < vote_lead (map snd (nearest_rows D K rows query)) c -> Edits t rows edited ->
  IsPlurality c (map snd (nearest_rows D K edited query)).
Proof.
  (* Idea: each edit changes each label's count by at most one. So [c] loses at most [t] votes, and
     a rival gains at most [t]. *)
  intros * Hlead Hedits%(many_edits D K query). apply plurality_by_counts.
  intros d Hd%(vote_lead_spec (map snd (nearest_rows D K rows query))).
  pose proof (Hedits c). pose proof (Hedits d). lia.
Qed.

(** The bound is false for an arbitrary choice among tied rows: a lead of 3 meets its
    hypotheses with one edit, and yet a valid nearest set votes for another label. *)
Theorem poisoning_needs_row_order : exists rows edited near,
  2 * 1 < vote_lead (map snd (nearest_rows manhattan_dist 3 rows [0])) 0 /\
  Edits 1 rows edited /\
  IsNearestSet manhattan_dist 3 edited [0] near /\ IsPlurality 1 (map snd near).
Proof.
  set (rows := repeat (([0], 0) : row) 3 ++ repeat (([0], 1) : row) 3).
  exists rows, (([9], 0) :: rows), (repeat ([0], 1) 3). split; [now compute |].
  split; [apply (AddRow 0 rows []), NoEdit |].
  split; [now apply is_nearest_set_spec | now apply is_plurality_spec].
Qed.
