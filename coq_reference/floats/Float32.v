(** * Step 5, for Manhattan and Chebyshev distance: scores in single precision *)

From KNN.floats Require Export Centring.

(** [fill_float32] stores [singles X], sums the point's [size], and stores its offset. *)
Definition singles (X : point) : point := fun i => fl32 (X i).

Definition HasSize (axes : list nat) (X : point) (size : R) : Prop :=
  Folds Double Sum (fun i => Rabs (X i)) axes size.

Definition float32_offset (error size : R) : R := fl32 (fl (- error * size)).

Notation norm1 axes X := (sum (fun i => Rabs (X i)) axes).

Lemma norm1_nonneg axes (X : point) : 0 <= norm1 axes X.
Proof. apply total_nonneg. auto with floats. Qed.

Lemma size_near axes X size : Few axes -> Clamped X -> HasSize axes X size ->
  0.99 * norm1 axes X <= size <= 1.01 * norm1 axes X.
Proof.
  intros Hdim [HX _] (? & ? & ? & ?)%folds_close; auto with floats. constants. split; nra.
Qed.

Lemma float32_offset_low c axes X size : Few axes -> Clamped X -> 0 <= c ->
  HasSize axes X size ->
  float32_offset c size <= 0 /\ float32_offset c size <= - 0.98 * (c * norm1 axes X) + two (-140).
Proof.
  intros Hdim HX Hc [Hsize _]%size_near; [| easy ..]. pose proof (norm1_nonneg axes X).
  unfold float32_offset. rewrite <- Ropp_mult_distr_l, !rnd_opp.
  assert (Hpos : 0 <= c * size) by nra. assert (0.99 * (c * norm1 axes X) <= c * size) by nra.
  pose proof (rnd_between Double _ Hpos). apply (rnd_nonneg Double) in Hpos.
  pose proof (rnd_between Single _ Hpos). apply (rnd_nonneg Single) in Hpos. numerals. lra.
Qed.

Lemma singles_close m axes X Q s : m <> Euclidean -> Computes Single m axes (singles X) (singles Q) s ->
  Close ((dim axes + 2) * two (-24)) (score m axes (singles X) (singles Q)) s.
Proof.
  intros Hm. apply (computes_close Single); unfold singles; intros i; [auto with floats |].
  destruct m; simpl term; auto with floats; [easy |].
  destruct Req_EM_T; [apply multiple_0 | now apply (multiple_finer 0 _ _ (multiple_two 0))].
Qed.

Lemma singles_gap X Q i : Rabs (singles X i - singles Q i) <=
  Rabs (X i - Q i) + two (-24) * (Rabs (X i) + Rabs (Q i)) + two (-148).
Proof.
  pose proof (rnd_error Single (X i)) as ?%Rabs_le_inv. pose proof (rnd_error Single (Q i)) as ?%Rabs_le_inv.
  pose proof (abs_bounds (X i - Q i)). apply Rabs_le. unfold singles. numerals. lra.
Qed.

(** A score in single precision, lowered by the two offsets, is never above the true one. *)
Theorem float32_score_low : forall m axes scale x q X Q size_x size_q s,
  m = Manhattan \/ m = Chebyshev -> Few axes -> 0 <= scale ->
  Clamped X -> Clamped Q -> Shrinks scale x q X Q ->
  HasSize axes X size_x -> HasSize axes Q size_q -> Computes Single m axes (singles X) (singles Q) s ->
  let offset := float32_offset (float32_error (dim axes)) in
  Lowers (offset size_x + s) (offset size_q) (scale * score m axes x q).
Proof.
  (* Each error is a share of ‖X‖₁ + ‖Q‖₁, which also bounds the score. The offsets take twice that. *)
  intros * Hm Hdim Hscale HX HQ Hshrinks Hx Hq (_ & Hs & _ & Hclose)%singles_close;
    [| now destruct Hm; subst].
  pose proof (dim_nonneg axes) as Hd. assert (Hc : 0 <= float32_error (dim axes)) by (constants; lra).
  destruct (float32_offset_low _ _ _ _ Hdim HX Hc Hx) as [_ Hlow_x].
  destruct (float32_offset_low _ _ _ _ Hdim HQ Hc Hq) as [Hneg Hlow_q].
  assert (Hbound : forall c k, 0 <= c -> 0 <= k ->
    (forall i, Rabs (singles X i - singles Q i)
               <= c * Rabs (x i - q i) + (k * (Rabs (X i) + Rabs (Q i)) + two (-147))) ->
    score m axes (singles X) (singles Q)
    <= c * score m axes x q + (k * (norm1 axes X + norm1 axes Q) + dim axes * two (-147))).
  { intros c k ? ? H. rewrite <- sum_add, <- sum_scale, <- sum_const, <- sum_add.
    apply total_le_scaled; [easy | | intros i _; destruct Hm; subst; apply H].
    intros i. pose proof (Rabs_pos (X i)). pose proof (Rabs_pos (Q i)). clear H. numerals. nra. }
  assert (Hnear := Hbound scale (1.01 * two (-24)) Hscale). assert (Hsmall := Hbound 0 1.01 (Rle_refl 0)).
  clear Hbound. lapply Hnear; [clear Hnear; intros Hnear | numerals; lra].
  lapply Hsmall; [clear Hsmall; intros Hsmall | lra].
  lapply Hnear; [clear Hnear; intros Hnear |]. lapply Hsmall; [clear Hsmall; intros Hsmall |].
  2, 3: intros i; pose proof (singles_gap X Q i); specialize (Hshrinks i);
    pose proof (Rabs_pos (X i)); pose proof (Rabs_pos (Q i));
    assert (Rabs (X i - Q i) <= Rabs (X i) + Rabs (Q i)) by (clear; by_cases); numerals; lra.
  pose proof (norm1_nonneg axes X) as HnX. pose proof (norm1_nonneg axes Q) as HnQ.
  pose proof (Rmult_le_pos _ _ Hd HnX). pose proof (Rmult_le_pos _ _ Hd HnQ).
  assert (Hs' : s <= 1.1 * (norm1 axes X + norm1 axes Q) + two (-126)).
  { assert (Hds := Rmult_le_compat_r s _ _ Hs Hdim). constants. lra. }
  pose proof (Rmult_le_compat_l _ _ _ Hd Hs').
  unfold Lowers. cbv zeta. rewrite (Rabs_left1 _ Hneg). constants. lra.
Qed.

(** No offset, gap or partial score is near the largest single, which is almost 2^128. *)
Theorem float32_stays_finite : forall m axes X Q size s,
  m <> Euclidean -> Few axes -> Clamped X -> Clamped Q -> HasSize axes X size ->
  Computes Single m axes (singles X) (singles Q) s ->
  Rabs (float32_offset (float32_error (dim axes)) size) <= two 72 /\ 0 <= s <= two 72 /\
  forall i, Rabs (singles X i - singles Q i) <= two 51.
Proof.
  intros * Hm Hdim HX HQ Hsize%size_near (_ & Hs & _ & Hclose)%singles_close; [| easy ..].
  assert (Hgap : forall i, Rabs (singles X i - singles Q i) <= two 51).
  { intros i. assert (H : Holds Single QUANTIZED_CLAMP) by now apply holds_two.
    pose proof (rnd_abs_below _ _ _ H (proj2 HX i)) as ?%Rabs_le_inv.
    pose proof (rnd_abs_below _ _ _ H (proj2 HQ i)) as ?%Rabs_le_inv.
    apply Rabs_le. unfold singles. constants. lra. }
  pose proof (dim_nonneg axes). repeat split; [| easy | | easy].
  - do 2 (apply rnd_abs_below; [now apply holds_two |]).
    pose proof (total_le_const Sum _ _ axes (bpow_ge_0 _ _) (proj2 HX)). pose proof (norm1_nonneg axes X).
    assert (0 <= size <= two 71) by (constants; lra). apply Rabs_le. constants. nra.
  - assert (score m axes (singles X) (singles Q) <= dim axes * two 51).
    { apply total_le_const; [apply bpow_ge_0 |]. intros i. destruct m; try easy; try apply Hgap.
      cbn [term]. destruct Req_EM_T; numerals; lra. }
    pose proof (Rmult_le_compat_r s _ _ Hs Hdim). constants. lra.
Qed.
