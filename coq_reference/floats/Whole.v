(** * Between whole numbers, the filter's score is exact *)

From KNN.floats Require Export Scores.

Lemma whole_is_kept x : Multiple 0 x -> Rabs (fl x) < two 53 -> fl x = x.
Proof.
  intros [n ->] H. apply rnd_exact, generic_format_FLT. exists (Float radix2 n 0); [easy | | easy].
  destruct (Rlt_dec (Rabs (IZR n * two 0)) (two 53)) as [Hn | Hn%Rnot_lt_le].
  - apply lt_IZR. rewrite abs_IZR. simpl in *. now rewrite Rmult_1_r in Hn.
  - unfold rnd in H. rewrite <- round_NE_abs in H by typeclasses eauto.
    apply (rnd_above Double) in Hn; [unfold rnd in Hn; lra | now apply holds_two].
Qed.

Lemma whole_folds o t axes s : (forall i, 0 <= t i) -> (forall i, Multiple 0 (t i)) ->
  Folds Double o t axes s -> 0 <= s /\ (s < two 53 -> s = total o t axes).
Proof.
  intros Hpos Hwhole.
  assert (Hjoin : forall a b, 0 <= a -> 0 <= b -> Multiple 0 a -> Multiple 0 b ->
    0 <= fl (join o a b) /\
    (fl (join o a b) < two 53 -> fl (join o a b) = join o a b /\ a < two 53 /\ b < two 53)).
  { intros a b ? ? ? ?. assert (a <= join o a b /\ b <= join o a b) by (destruct o; simpl; split; by_cases).
    assert (0 <= fl (join o a b)) by (apply rnd_nonneg; lra). split; [easy |]. intros Hs.
    rewrite whole_is_kept in * by (auto using multiple_join; now rewrite Rabs_pos_eq). lra. }
  induction 1 as [| i a s Ha [? IH] | a b s s' Ha [? IHa] Hb [? IHb] | a b s Hperm _ IH].
  - simpl. lra.
  - destruct (Hjoin (t i) s) as [? E]; eauto using folds_multiple. split; [easy |].
    intros (-> & _ & ?)%E. simpl. now rewrite <- IH.
  - destruct (Hjoin s s') as [? E]; eauto using folds_multiple. split; [easy |].
    intros (-> & ? & ?)%E. now rewrite total_app, <- IHa, <- IHb.
  - now rewrite <- (total_perm _ _ _ _ Hperm).
Qed.

(** If all the coordinates are whole numbers, a computed score below 2^53 is the true score. *)
Theorem whole_score_exact : forall m axes x q s, m <> Hamming ->
  (forall i, Multiple 0 (x i)) -> (forall i, Multiple 0 (q i)) ->
  Computes Double m axes x q s -> s < two 53 -> s = score m axes x q.
Proof.
  intros * Hm Hx Hq H Hs. apply whole_folds in H as [_ H]; [| auto with floats |].
  2: { intros i. destruct m; simpl; try easy; [apply (multiple_mult 0 0) | |]; auto with floats zarith. }
  specialize (H Hs). rewrite H in *.
  assert (E : forall i, In i axes -> fl (x i - q i) = x i - q i).
  { intros i Hi. apply whole_is_kept; [auto with floats |].
    apply (Rle_lt_trans _ _ _ (term_le_total _ _ _ i (fun _ => term_nonneg _ _) Hi)) in Hs.
    destruct m; cbn [term] in Hs; try easy. rewrite <- abs_square in Hs. clear - Hs. numerals. nra. }
  apply Rle_antisym; apply total_le; intros i Hi; rewrite E by easy; apply Rle_refl.
Qed.
