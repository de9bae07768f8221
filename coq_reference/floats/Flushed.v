(** * The double-double score of a row whose tiny cells were set to 0 *)

From KNN.floats Require Export Comparison Difference Placement.

Definition flush_floor_of (m : metric) : R := flush_floor (Z.of_nat (power m)).

(** The error bound, widened to cover those cells. *)
Definition flushed_error (m : metric) (high error : R) : R :=
  fl (fl (2 * error) + fl (fl (FLUSH_ERROR * Rabs high) + flush_floor_of m)).

Lemma flush_floor_large m : two (-660) <= flush_floor_of m.
Proof. apply bpow_le. now destruct m. Qed.

(** (a + δ)² ≤ (1 + ε) a² + (1 + 1/ε) δ². As ε is tiny, this takes more than the filter's floor. *)
Lemma flushing_adds_little m axes (x q x' q' : point) : m <> Hamming -> FewForTwo axes ->
  (forall i, In i axes -> Rabs (x i - q i - (x' i - q' i)) <= 3 * TINY) ->
  score m axes x' q' <= (1 + FLUSH_ERROR / 2) * score m axes x q + flush_floor_of m / 4.
Proof.
  intros Hm Hdim H. pose proof (flush_floor_large m) as Hfloor. unfold FLUSH_ERROR.
  eapply Rle_trans; [apply (total_le_scaled _ (1 + two (-108) / 2) _ (fun i => term m (x i - q i))
                                              (fun _ => flush_floor_of m * two (-23))) |].
  - numerals. lra.
  - intros _. numerals. lra.
  - intros i [_ Hi]%H%near_bounds. clear H Hfloor. revert Hi.
    generalize (x i - q i) (x' i - q' i). intros g f Hi. pose proof (Rabs_pos f). pose proof (Rabs_pos g).
    destruct m; [| | | easy]; unfold flush_floor_of, flush_floor; simpl term; simpl Z.of_nat;
      [| constants; lra ..].
    rewrite <- (abs_square f), <- (abs_square g).
    apply Rle_trans with ((Rabs g + 3 * TINY) * (Rabs g + 3 * TINY)); [apply Rmult_le_compat; lra |].
    pose proof (square_nonneg (two (-109) * Rabs g - 3 * TINY)). constants. lra.
  - rewrite sum_const. apply Rplus_le_compat_l. clear H. constants. nra.
Qed.

(** An estimate of the score of [x] and [q], with its error bound widened, is an estimate of the
    score of any points whose gaps are within [3 * TINY] of theirs. *)
Theorem flushed_estimate_sound : forall m axes (x q true_x true_q : point) high low error,
  m <> Hamming -> FewForTwo axes ->
  (forall i, In i axes -> Rabs (x i - q i - (true_x i - true_q i)) <= 3 * TINY) ->
  Estimates (score m axes x q) (high, low, error) ->
  Estimates (score m axes true_x true_q) (high, low, flushed_error m high error).
Proof.
  intros * Hm Hdim Hgaps H.
  pose proof (flushing_adds_little m axes x q true_x true_q Hm Hdim Hgaps) as Hup.
  assert (Hdown := flushing_adds_little m axes true_x true_q x q Hm Hdim
    ltac:(intros; rewrite Rabs_minus_sym; auto)).
  destruct (estimate_parts _ _ _ _ (score_nonneg _ _ _ _) H) as (_ & ? & _ & ?%Rabs_le_inv).
  destruct H as (? & ? & E & ?%Rabs_le_inv). unfold flushed_error. rewrite twice_exact by easy.
  repeat split; auto with floats. clear E Hgaps Hdim.
  pose proof (flush_floor_large m). pose proof (abs_bounds high). pose proof (bpow_gt_0 radix2 (-660)).
  assert (Hshare : 0 <= FLUSH_ERROR * Rabs high) by (apply Rmult_le_pos; [apply bpow_ge_0 | apply Rabs_pos]).
  destruct (rnd_between Double _ Hshare) as [? _]. apply (rnd_nonneg Double) in Hshare.
  set (extra := fl (FLUSH_ERROR * Rabs high) + flush_floor_of m).
  assert (Hextra : 0 <= extra) by (subst extra; lra).
  destruct (rnd_between Double _ Hextra) as [? _]. apply (rnd_nonneg Double) in Hextra.
  destruct (rnd_between Double (2 * error + fl extra)) as [? _]; [lra |].
  apply Rabs_le. subst extra. unfold FLUSH_ERROR in *. constants. lra.
Qed.
