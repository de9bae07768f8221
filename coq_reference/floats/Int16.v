(** * Step 5, for Euclidean distance: dot products in 16-bit integers *)

From KNN.floats Require Export Centring Norms.

(** [fill_int16] sums a point's squared norm [size], and stores an offset, a step, and each
    coordinate as a whole number of steps. *)
Definition HasSquaredSize (axes : list nat) (X : point) (size : R) : Prop :=
  Folds Double Sum (fun i => fl (X i * X i)) axes size.

Definition int16_offset (error size : R) : R := fl32 (fl (fl (1 - error) * size)).

Definition step (size : R) : R :=
  fl32 (fl (Rmax (fl (sqrt size)) INT16_SMALLEST_NORM / INT16_LENGTH)).

Definition steps (X : point) (size : R) : point := fun i =>
  IZR (ZnearestE (fl (X i * fl (1 / step size)))).

(** [_score_int16]: the product of two points, from the exact dot product of their steps. That is
    raised by the most that rounding to steps can have taken from it. *)
Definition int16_product (axes : list nat) (X Q : point) (size_x size_q : R) : R :=
  let raised := dot axes (steps X size_x) (steps Q size_q) + int16_slack (dim axes) in
  fl32 (fl32 (fl32 raised * step size_x) * step size_q).

Lemma squared_size_close axes X size : Few axes -> HasSquaredSize axes X size -> 0 <= size /\
  (1 - two (-31)) * dot axes X X - two (-1000) <= size <= (1 + two (-31)) * dot axes X X + two (-1000).
Proof.
  intros Hdim Hsize. destruct (close_weaken _ (two (-32)) _ _ (folds_close _ _ _ _ _
    (fun i => rnd_nonneg _ _ (square_nonneg _)) (fun i => holds_multiple _ _ (rnd_holds _ _)) Hsize))
    as (? & ? & ? & ?); [constants; lra |].
  assert (Hup : forall i, In i axes -> fl (X i * X i) <= (1 + two (-53)) * (X i * X i) + two (-1074))
    by (intros; apply (rnd_between Double), square_nonneg).
  assert (Hdown : forall i, In i axes -> (1 - two (-53)) * (X i * X i) + - two (-1074) <= fl (X i * X i))
    by (intros; apply (rnd_between Double), square_nonneg).
  sum_up Hup axes. sum_up Hdown axes. pose proof (squared_nonneg axes X). constants. lra.
Qed.

Lemma nearest_step_error σ x : 0 < σ -> Rabs x <= QUANTIZED_CLAMP -> Rabs x <= 32001 * σ ->
  Rabs (x / σ) <= 32001 /\ Rabs (IZR (ZnearestE (fl (x * fl (1 / σ)))) - x / σ) <= 0.501.
Proof.
  intros Hpos Hclamped HX. assert (Hinv : 0 < 1 / σ) by now apply Rdiv_lt_0_compat; lra.
  assert (Hz : Rabs x * (1 / σ) <= 32001)
    by (apply Rmult_le_reg_r with σ; [easy | field_simplify; lra]).
  replace (x / σ) with (x * (1 / σ)) by lra.
  assert (Hsize : Rabs (x * (1 / σ)) <= 32001) by now rewrite Rabs_mult, (Rabs_pos_eq (1 / σ)) by lra.
  split; [easy |]. pose proof (rnd_error Double (1 / σ)) as Hper. rewrite (Rabs_pos_eq (1 / σ)) in Hper by lra.
  apply (Rmult_le_compat_l _ _ _ (Rabs_pos x)) in Hper.
  rewrite <- Rabs_mult, Rmult_minus_distr_l in Hper. apply near_bounds in Hper.
  pose proof (rnd_error Double (x * fl (1 / σ))) as ?%Rabs_le_inv.
  pose proof (Znearest_half (fun n => negb (Z.even n)) (fl (x * fl (1 / σ)))) as ?%Rabs_le_inv.
  apply Rabs_le. constants. lra.
Qed.

Lemma int16_slack_range d : 0 <= d <= MAX_COLUMNS + 1 ->
  0 <= sqrt d <= 1025 /\ 32499 * sqrt d - 0.001 <= int16_slack d <= 34000000.
Proof.
  intros Hd. assert (Hroot : 0 <= sqrt d <= 1025).
  { split; [apply sqrt_pos |]. rewrite <- (sqrt_square 1025) by lra. apply sqrt_le_1_alt. constants. lra. }
  pose proof (rnd_between Double _ (proj1 Hroot)). pose proof (rnd_nonneg Double _ (proj1 Hroot)).
  pose proof (rnd_between Double (32500 * fl (sqrt d)) ltac:(lra)). unfold int16_slack.
  pose proof (Zceil_ub (fl (32500 * fl (sqrt d)))). pose proof (Zceil_lb (fl (32500 * fl (sqrt d)))).
  numerals. lra.
Qed.

Lemma int16_slack_nonneg d : 0 <= int16_slack d.
Proof.
  eapply Rle_trans; [| apply Zceil_ub]. apply rnd_nonneg.
  pose proof (rnd_nonneg Double _ (sqrt_pos d)). lra.
Qed.

Section OnePoint.
  Variables (axes : list nat) (X : point) (size : R).
  Hypothesis few_axes : Few axes.
  Hypothesis clamped : Clamped X.
  Hypothesis has_size : HasSquaredSize axes X size.
  Notation N := (dot axes X X).
  Notation σ := (step size).

  Lemma squared_size_near : 0 <= size <= 1.01 * two 120 /\
    (1 - two (-31)) * N - two (-1000) <= size <= (1 + two (-31)) * N + two (-1000).
  Proof.
    pose proof (squared_size_close axes X size few_axes has_size).
    assert (N <= dim axes * two 100).
    { apply total_le_const; [apply bpow_ge_0 |]. intros i.
      pose proof (proj2 clamped i) as Hi%Rabs_le_inv. clear - Hi. constants. nra. }
    constants. lra.
  Qed.

  (** The point is about [INT16_LENGTH] steps long, or less if it is very near the centre. *)
  Lemma step_range : two (-63) <= σ <= two 46 /\
    N <= 32001 * 32001 * (σ * σ) /\ 31999 * 31999 * (σ * σ) <= N + two (-94).
  Proof.
    destruct squared_size_near as [[Hpos Hmax] Hnear].
    pose proof (sqrt_sqrt _ Hpos) as Hsquare. pose proof (sqrt_pos size) as Hroot.
    assert (sqrt size <= 1.01 * two 60) by (clear Hnear; numerals; nra).
    pose proof (rnd_between Double _ Hroot).
    set (m := Rmax (fl (sqrt size)) INT16_SMALLEST_NORM).
    assert (fl (sqrt size) <= m /\ INT16_SMALLEST_NORM <= m /\
            (m = fl (sqrt size) \/ m = INT16_SMALLEST_NORM)) as (? & ? & Hm)
      by (clear; subst m; by_cases).
    assert (31999.5 * σ <= m <= 32000.4 * σ).
    { pose proof (rnd_between Double (m / INT16_LENGTH)).
      pose proof (rnd_between Single (fl (m / INT16_LENGTH))). unfold step. fold m.
      clear Hnear Hm. clearbody m. constants. lra. }
    clearbody m. assert (Hσ : two (-63) <= σ <= two 46) by (constants; lra).
    assert (two (-126) <= σ * σ) by (clear - Hσ; numerals; nra).
    assert (Hup : sqrt size <= 32000.5 * σ) by (constants; lra).
    pose proof (Rmult_le_compat _ _ _ _ Hroot Hroot Hup Hup). pose proof (squared_nonneg axes X).
    split; [easy |]. split; [numerals; lra |].
    assert (Hnonneg : 0 <= 31999.4 * σ) by (numerals; lra).
    assert (31999.4 * σ <= sqrt size \/ 31999.4 * σ <= two (-47)) as [Hle | Hle] by (constants; lra);
      pose proof (Rmult_le_compat _ _ _ _ Hnonneg Hnonneg Hle Hle); numerals; lra.
  Qed.

  Lemma steps_error i : In i axes ->
    Rabs (X i / σ) <= 32001 /\ Rabs (steps X size i - X i / σ) <= 0.501.
  Proof.
    intros Hi. destruct step_range as (Hσ & HN & _). assert (Hpos : 0 < σ) by (numerals; lra).
    pose proof (term_le_total Sum _ axes i (fun i => square_nonneg (X i)) Hi) as Hterm. cbv beta in Hterm.
    assert (HX : Rabs (X i) <= 32001 * σ) by (rewrite <- abs_square in Hterm; clear Hσ; nra).
    now apply nearest_step_error; [| apply clamped |].
  Qed.

  Lemma steps_short : dot axes (steps X size) (steps X size) <= 1600000000.
  Proof.
    destruct step_range as (Hσ & HN & _). assert (Hpos : 0 < σ) by (numerals; lra).
    assert (H : forall i, In i axes ->
      steps X size i * steps X size i <= 1.5 / (σ * σ) * (X i * X i) + 1).
    { intros i [_ H%Rabs_le_inv]%steps_error. clear - H Hpos.
      replace (_ * (X i * X i)) with (1.5 * (X i / σ * (X i / σ))) by (field; lra).
      set (z := X i / σ) in *. pose proof (square_nonneg (z - 2 * (steps X size i - z))). nra. }
    sum_up H axes.
    assert (1.5 / (σ * σ) * N <= 1.5 * 32001 * 32001)
      by (apply Rmult_le_reg_r with (σ * σ); [clear - Hpos; nra | field_simplify; lra]).
    constants. lra.
  Qed.

  Lemma steps_move_little i : In i axes ->
    (σ * steps X size i - X i) * (σ * steps X size i - X i) <= 0.252 * (σ * σ).
  Proof.
    intros [_ H%Rabs_le_inv]%steps_error. destruct step_range as [Hσ _].
    replace (σ * _ - X i) with (σ * (steps X size i - X i / σ)) by (field; numerals; lra).
    set (z := _ - X i / σ) in *. clearbody z. clear - H.
    assert (z * z <= 0.252) by nra. pose proof (square_nonneg σ). nra.
  Qed.

  Lemma int16_offset_low c : 0 <= c <= 1 ->
    0 <= int16_offset c size <= (1 - c + 2 * two (-24)) * N + two (-140).
  Proof.
    intros Hc. destruct squared_size_near as [[Hpos _] [_ Hnear]]. pose proof (squared_nonneg axes X) as HN.
    assert (H1 : 0 <= fl (1 - c) <= 1 - c + two (-52)).
    { pose proof (rnd_between Double (1 - c)). split; [apply rnd_nonneg |]; numerals; lra. }
    pose proof (Rmult_le_compat _ _ _ _ (proj1 H1) Hpos (proj2 H1) Hnear).
    pose proof (Rmult_le_pos _ _ (proj1 H1) Hpos) as H2. pose proof (Rmult_le_pos _ _ (proj1 Hc) HN).
    pose proof (rnd_between Double _ H2). apply (rnd_nonneg Double) in H2.
    pose proof (rnd_between Single _ H2). apply (rnd_nonneg Single) in H2.
    unfold int16_offset. numerals. lra.
  Qed.

  Lemma int16_offset_finite c : 0 <= c <= 1 -> Rabs (int16_offset c size) <= two 121.
  Proof.
    intros Hc. do 2 (apply rnd_abs_below; [now apply holds_two |]).
    destruct squared_size_near as [Hsize _].
    pose proof (rnd_between Double (1 - c)).
    assert (Hone : 0 <= fl (1 - c) <= 1.01) by (split; [apply rnd_nonneg |]; numerals; lra).
    clear - Hone Hsize. apply Rabs_le. numerals. nra.
  Qed.
End OnePoint.

(** Multiplying by a step carries an error along, and rounds once more. *)
Lemma times_step a' a k t s : Rabs (a' - a) <= k * Rabs a + t -> 0 <= s ->
  Rabs (fl32 (a' * s) - a * s) <=
  (k + two (-24) * (1 + k)) * Rabs (a * s) + (1 + two (-24)) * t * s + two (-149).
Proof.
  intros H Hs. apply (Rmult_le_compat_r _ _ _ (Rabs_pos s)) in H.
  rewrite Rmult_plus_distr_r, Rmult_assoc, <- !Rabs_mult, Rmult_minus_distr_r, (Rabs_pos_eq s) in H by easy.
  apply near_bounds in H. pose proof (rnd_error Single (a' * s)) as ?%Rabs_le_inv.
  apply Rabs_le. numerals. lra.
Qed.

Lemma times_two_steps n σ τ : Multiple 0 n -> 0 <= σ -> 0 <= τ ->
  Rabs (fl32 (fl32 (fl32 n * σ) * τ) - n * σ * τ) <= two (-22) * Rabs (n * σ * τ) + two (-148) * (τ + 1).
Proof.
  intros Hn Hσ Hτ. assert (H : Rabs (fl32 n - n) <= two (-24) * Rabs n + 0).
  { rewrite Rplus_0_r. now apply (rnd_relative Single), (multiple_finer 0). }
  apply times_step with (s := σ) in H; [| easy]. rewrite Rmult_0_r, Rmult_0_l, Rplus_0_r in H.
  apply times_step with (s := τ) in H; [| easy]. pose proof (Rabs_pos (n * σ * τ)). numerals. lra.
Qed.

Section TwoPoints.
  Variables (axes : list nat) (X Q : point) (size_x size_q : R).
  Hypothesis few_axes : Few axes.
  Hypotheses (clamped_x : Clamped X) (clamped_q : Clamped Q).
  Hypotheses (has_size_x : HasSquaredSize axes X size_x) (has_size_q : HasSquaredSize axes Q size_q).
  Notation a := (steps X size_x).
  Notation b := (steps Q size_q).
  Notation σ := (step size_x).
  Notation τ := (step size_q).
  Notation N := (dot axes X X + dot axes Q Q).
  Notation B := (int16_slack (dim axes)).
  Notation P := ((dot axes a b + B) * σ * τ).
  Let slack := int16_slack_range _ (conj (dim_nonneg axes) few_axes).
  Let range_x := step_range axes X size_x few_axes clamped_x has_size_x.
  Let range_q := step_range axes Q size_q few_axes clamped_q has_size_q.
  Let short_x := steps_short axes X size_x few_axes clamped_x has_size_x.
  Let short_q := steps_short axes Q size_q few_axes clamped_q has_size_q.

  Lemma products_small : sum (fun i => Rabs (a i * b i)) axes <= 1600000000.
  Proof.
    pose proof (fun i (_ : In i axes) => abs_product_le (a i) (b i)) as H. sum_up H axes.
    pose proof short_x. pose proof short_q. lra.
  Qed.

  (** Every step count fits 16 bits, and the products and the slack fit 32 bits in whatever order
      they are added. *)
  Theorem int16_no_overflow :
    (forall i, In i axes -> Rabs (a i) < two 15) /\ sum (fun i => Rabs (a i * b i)) axes + B < two 31.
  Proof.
    split; [| pose proof products_small; pose proof slack; numerals; lra]. intros i Hi.
    destruct (steps_error axes X size_x few_axes clamped_x has_size_x i Hi) as [? ?%near_bounds].
    numerals. lra.
  Qed.

  (** Nothing in single precision is near the largest single, which is almost 2^128. *)
  Theorem int16_stays_finite : forall c, 0 <= c <= 1 ->
    Rabs (int16_offset c size_x) <= two 121 /\ σ <= two 46 /\
    Rabs (fl32 (fl32 (dot axes a b + B) * σ)) <= two 77 /\
    Rabs (int16_product axes X Q size_x size_q) <= two 123.
  Proof.
    intros c Hc. assert (Hscale : forall y s i j, Rabs y <= two i -> two (-63) <= s <= two j -> (0 <= i + j)%Z ->
                     Rabs (fl32 (y * s)) <= two (i + j)).
    { intros y s i j Hy Hs ?. apply rnd_abs_below; [apply holds_two; simpl; lia |].
      pose proof (bpow_gt_0 radix2 (-63)). rewrite Rabs_mult, bpow_plus, (Rabs_pos_eq s) by lra.
      apply Rmult_le_compat; auto with floats; lra. }
    assert (Hfirst : Rabs (fl32 (fl32 (dot axes a b + B) * σ)) <= two (31 + 46)).
    { apply Hscale; [| apply range_x | easy]. apply rnd_abs_below; [now apply holds_two |].
      pose proof (abs_sum_le (fun i => a i * b i) axes) as ?%Rabs_le_inv. pose proof (proj2 int16_no_overflow).
      pose proof (int16_slack_nonneg (dim axes)). apply Rabs_le. cbv beta in *. lra. }
    repeat split; [| apply range_x | easy | now apply (Hscale _ _ _ 46%Z Hfirst (proj1 range_q))].
    now apply (int16_offset_finite axes X).
  Qed.

  Lemma dot_small : Rabs (dot axes a b * σ * τ) <= 0.8 * (N + two (-93)).
  Proof.
    assert (H : forall i, In i axes -> Rabs (σ * τ) * Rabs (a i * b i)
                <= 0.5 * (σ * σ) * (a i * a i) + 0.5 * (τ * τ) * (b i * b i)).
    { intros i _. rewrite <- Rabs_mult. replace (σ * τ * _) with (σ * a i * (τ * b i)) by ring.
      pose proof (abs_product_le (σ * a i) (τ * b i)). lra. }
    sum_up H axes. rewrite Rmult_assoc, Rabs_mult.
    pose proof (Rmult_le_compat_r _ _ _ (Rabs_pos (σ * τ)) (abs_sum_le (fun i => a i * b i) axes)).
    pose proof (Rmult_le_compat_l _ _ _ (square_nonneg σ) short_x).
    pose proof (Rmult_le_compat_l _ _ _ (square_nonneg τ) short_q).
    pose proof range_x. pose proof range_q. pose proof (square_nonneg σ). pose proof (square_nonneg τ).
    cbv beta in *. numerals. lra.
  Qed.

  Lemma product_small : Rabs P <= 0.82 * (N + two (-93)).
  Proof.
    pose proof dot_small as ?%Rabs_le_inv. pose proof (int16_slack_nonneg (dim axes)) as HB.
    assert (Hpos : 0 <= σ * τ) by (pose proof range_x; pose proof range_q; apply Rmult_le_pos; numerals; lra).
    pose proof (Rmult_le_pos _ _ HB Hpos). pose proof (Rmult_le_compat_r _ _ _ Hpos (proj2 (proj2 slack))).
    pose proof (square_nonneg (σ - τ)). pose proof range_x. pose proof range_q.
    apply Rabs_le. numerals. lra.
  Qed.

  Lemma product_error : Rabs (int16_product axes X Q size_x size_q - P) <= two (-22) * Rabs P + two (-100).
  Proof.
    destruct range_x as [Hσ _], range_q as [Hτ _]. clear range_x range_q short_x short_q.
    eapply Rle_trans; [apply times_two_steps |]; [| numerals; lra ..].
    apply multiple_plus; [apply whole_dot; intros; split |]; apply whole_IZR.
  Qed.

  (** Rounding moves each coordinate by half a step, and 2 x·y ≤ ε x² + y² / ε for any ε. *)
  Lemma steps_keep_product : dot axes X Q <= P.
  Proof.
    destruct range_x as (Hσ & HX & _), range_q as (Hτ & HQ & _), slack as [Hroot [HB _]].
    assert (0 < σ /\ 0 < τ) as [Pσ Pτ] by (numerals; lra). clear Hσ Hτ.
    pose proof (int16_slack_nonneg (dim axes)) as Hslack.
    assert (axes = [] \/ 1 <= dim axes) as [E | Hone]
      by (destruct axes as [| i l]; [now left | right; rewrite dim_cons; pose proof (dim_nonneg l); lra]).
    { replace (dot axes X Q) with 0 by now rewrite E. replace (dot axes a b) with 0 by now rewrite E.
      apply Rmult_le_pos; [apply Rmult_le_pos |]; lra. }
    pose proof (sqrt_sqrt _ (dim_nonneg axes)) as Hsquare. set (r := sqrt (dim axes)) in *.
    assert (Hr : 1 <= r) by (clear - Hone Hsquare Hroot; nra). set (ε := r / 64000).
    assert (H : forall i, In i axes -> 2 * ε / (σ * τ) * (X i * Q i) <=
      2 * ε * (a i * b i) + ε * ε / (σ * σ) * (X i * X i) + ε * ε / (τ * τ) * (Q i * Q i) + (0.504 + 0.504 * ε)).
    { intros i Hi. destruct (steps_error axes X size_x few_axes clamped_x has_size_x i Hi) as [_ He%Rabs_le_inv].
      destruct (steps_error axes Q size_q few_axes clamped_q has_size_q i Hi) as [_ Hf%Rabs_le_inv].
      replace (_ * (X i * Q i)) with (2 * ε * (X i / σ * (Q i / τ))) by (field; lra).
      replace (_ * (X i * X i)) with (ε * ε * (X i / σ * (X i / σ))) by (field; lra).
      replace (_ * (Q i * Q i)) with (ε * ε * (Q i / τ * (Q i / τ))) by (field; lra).
      set (x := X i / σ) in *. set (y := Q i / τ) in *. set (e := a i - x) in *. set (f := b i - y) in *.
      assert (e * e <= 0.252 /\ f * f <= 0.252) as [? ?] by (clear - He Hf; clearbody e f; split; nra).
      assert (Hef : - 0.252 <= e * f) by (pose proof (square_nonneg (e + f)); lra).
      apply (Rmult_le_compat_l ε) in Hef; [| subst ε; lra].
      pose proof (square_nonneg (ε * x + f)). pose proof (square_nonneg (ε * y + e)).
      clearbody ε x y. subst e f. lra. }
    sum_up H axes. rewrite <- Hsquare in H.
    assert (Hshort : forall s n, 0 < s -> n <= 32001 * 32001 * (s * s) -> ε * ε / (s * s) * n <= 32001 * 32001 * (ε * ε)).
    { clear. intros s n ? ?. apply Rmult_le_reg_r with (s * s); [nra |].
      replace (_ * n * _) with (ε * ε * n) by (field; lra). pose proof (square_nonneg ε). nra. }
    pose proof (Hshort _ _ Pσ HX). pose proof (Hshort _ _ Pτ HQ).
    assert (r * (r * r) <= 1025 * (r * r)) by (apply Rmult_le_compat_r; [apply square_nonneg | lra]).
    assert (r * (32498 * r) <= r * B) by (apply Rmult_le_compat_l; lra). pose proof (square_nonneg r).
    apply Rmult_le_reg_l with (2 * ε / (σ * τ)); [apply Rdiv_lt_0_compat; [subst ε; lra | now apply Rmult_lt_0_compat] |].
    replace (_ * P) with (2 * ε * (dot axes a b + B)) by (field; lra). subst ε. lra.
  Qed.

  Lemma centring_keeps_score scale x q : 0 <= scale -> Shrinks scale x q X Q ->
    (1 - two (-47)) * N - 2 * dot axes X Q <= scale ^ 2 * score Euclidean axes x q + two (-900).
  Proof.
    intros Hscale Hshrinks.
    assert (H : forall i, In i axes ->
      (1 - two (-47)) * (X i * X i) + (1 - two (-47)) * (Q i * Q i) <=
      2 * (X i * Q i) + scale ^ 2 * ((x i - q i) * (x i - q i)) + two (-940)).
    { intros i _. specialize (Hshrinks i). rewrite Rplus_assoc in Hshrinks.
      pose proof (proj2 clamped_x i). pose proof (proj2 clamped_q i).
      set (G := Rabs (X i - Q i)) in *. set (g := scale * _) in Hshrinks. set (w := _ + two (-1000)) in Hshrinks.
      assert (0 <= G <= Rabs (X i) + Rabs (Q i)) as [HG HG'] by (clear; subst G; by_cases).
      assert (Hg : 0 <= g) by (apply Rmult_le_pos; auto with floats).
      assert (Hw : 0 <= w) by (subst w; numerals; lra).
      assert (G * G <= g * g + 2 * w * G).
      { clearbody G g w. clear - Hshrinks HG Hg Hw. destruct (Rle_dec w G); nra. }
      pose proof (Rmult_le_compat_l _ _ _ Hw HG'). pose proof (square_nonneg (Rabs (X i) - Rabs (Q i))).
      pose proof (abs_square (X i)). pose proof (abs_square (Q i)). pose proof (abs_square (X i - Q i)).
      rewrite <- (abs_square (x i - q i)). pose proof (square_nonneg (X i)). pose proof (square_nonneg (Q i)).
      subst G g w. constants. lra. }
    sum_up H axes. unfold score. cbn [fold_of term]. constants. lra.
  Qed.

  Lemma int16_product_covers : let product := int16_product axes X Q size_x size_q in
    2 * dot axes X Q - 9 * two (-24) * N - two (-94) <= fl32 (product + product).
  Proof.
    intros product. pose proof product_error as Hproduct%near_bounds. fold product in Hproduct.
    pose proof (rnd_error Single (product + product)) as ?%Rabs_le_inv.
    pose proof (Rabs_triang product product). pose proof product_small. pose proof steps_keep_product.
    pose proof (squared_nonneg axes X). pose proof (squared_nonneg axes Q). clearbody product. numerals. lra.
  Qed.

  (** A score from 16-bit dot products, lowered by the two offsets, is never above the true one. *)
  Theorem int16_score_low : forall scale x q, 0 <= scale -> Shrinks scale x q X Q ->
    let offset := int16_offset INT16_ERROR in
    let product := int16_product axes X Q size_x size_q in
    Lowers (offset size_x - fl32 (product + product)) (offset size_q)
           (scale ^ 2 * score Euclidean axes x q).
  Proof.
    (* The slack covers the steps. Each other error is a share of ‖X‖² + ‖Q‖², which the offsets take. *)
    intros scale x q Hscale Hcentring%(centring_keeps_score _ _ _ Hscale) offset product.
    assert (Hunit : 0 <= INT16_ERROR <= 1) by (constants; lra).
    pose proof (int16_offset_low axes X size_x few_axes clamped_x has_size_x _ Hunit).
    pose proof (int16_offset_low axes Q size_q few_axes clamped_q has_size_q _ Hunit).
    pose proof int16_product_covers as Hproduct. cbv zeta in Hproduct. fold product in Hproduct.
    pose proof (squared_nonneg axes X) as HX. pose proof (squared_nonneg axes Q) as HQ.
    unfold Lowers, offset. rewrite Rabs_pos_eq by easy. clearbody product. constants. lra.
  Qed.
End TwoPoints.
