(** * Step 5, for Euclidean distance: dot products in 8-bit integers

    A point [X] is stored as whole numbers [a] of a step [σ], and a query [Q] as [b] steps of [τ].
    Then X·Q = σ τ a·b + (X - σ a)·Q + σ a·(Q - τ b). Each point measures what its steps miss, and
    the Cauchy-Schwarz inequality bounds the last two terms. *)

From KNN.floats Require Export Int16.

Definition IsStep (σ : R) : Prop := Holds Single σ /\ INT8_FLOOR <= σ <= two 51.

(** [a] is any whole numbers of size at most 127. [size] is the point's squared norm, and
    [missed] is that of what [a] steps of [σ] leave over. *)
Definition HasBytes (axes : list nat) (X : point) (σ : R) (a : point) (size missed : R) : Prop :=
  IsStep σ /\ (forall i, In i axes -> Multiple 0 (a i) /\ Rabs (a i) <= 127) /\
  HasSquaredSize axes X size /\ HasSquaredSize axes (fun i => fl (X i - fl (σ * a i))) missed.

Definition int8_residual (missed : R) : R := fl32 (fl (fl (INT8_ROOM * fl (sqrt missed)) + INT8_FLOOR)).

Definition int8_length (size missed : R) : R :=
  fl32 (fl (fl (fl (sqrt size) + fl (sqrt missed)) + INT8_FLOOR)).

(** The product of two points: that of their steps, from the exact dot product [D], raised by the
    most that the residuals can add. *)
Definition int8_near (D σ τ : R) : R := fl32 (fl32 (fl32 D * σ) * τ).

Definition int8_cross (size_x missed_x size_q missed_q : R) : R :=
  fl32 (fl32 (int8_residual missed_x * int8_length size_q missed_q) +
        fl32 (int8_length size_x missed_x * int8_residual missed_q)).

Definition int8_product (D σ τ size_x missed_x size_q missed_q : R) : R :=
  fl32 (int8_near D σ τ + int8_cross size_x missed_x size_q missed_q).

(** ** The bound holds for any step and any bytes *)

Lemma root_near axes X size : Few axes -> HasSquaredSize axes X size -> 0 <= fl (sqrt size) /\
  (1 - two (-30)) * norm2 axes X - two (-490) <= fl (sqrt size) <= (1 + two (-30)) * norm2 axes X + two (-490).
Proof.
  intros Hdim [Hpos Hnear]%squared_size_close; [| easy]. rewrite <- norm2_square in Hnear.
  pose proof (norm2_nonneg axes X). pose proof (square_nonneg (norm2 axes X)).
  pose proof (sqrt_pos size) as Hroot. pose proof (sqrt_sqrt _ Hpos).
  assert (sqrt size <= (1 + two (-31)) * norm2 axes X + two (-500)) by (apply root_le; numerals; lra).
  assert (norm2 axes X <= (1 + two (-31)) * sqrt size + two (-499))
    by (apply root_le; rewrite <- ?norm2_square; numerals; lra).
  pose proof (rnd_between Double _ Hroot). split; [now apply rnd_nonneg | numerals; lra].
Qed.

Lemma step_times_byte_exact σ n : Holds Single σ -> Multiple 0 n -> Rabs n <= 127 -> fl (σ * n) = σ * n.
Proof.
  intros [[m e] -> Hm He]%FLT_format_generic [k ->]; [| apply precision_positive].
  rewrite Rmult_1_r, <- abs_IZR. intros Hk%le_IZR. apply rnd_exact, generic_format_FLT.
  exists (Float radix2 (m * k) e); unfold F2R; simpl in *; [rewrite mult_IZR; ring | nia | lia].
Qed.

Section OnePoint.
  Context {axes : list nat} {X : point} {σ : R} {a : point} {size missed : R}.
  Hypotheses (few_axes : Few axes) (clamped : Clamped X) (has_bytes : HasBytes axes X σ a size missed).
  Notation n := (norm2 axes X).
  Notation e := (norm2 axes (fun i => X i - σ * a i)).

  Lemma stepped_norm : norm2 axes (fun i => σ * a i) <= n + e.
  Proof. apply norm2_triangle. clear. intros. by_cases. Qed.

  Lemma missed_near : 0 <= fl (sqrt missed) /\
    (1 - two (-29)) * e - two (-490) <= fl (sqrt missed) <= (1 + two (-29)) * e + two (-490).
  Proof.
    destruct has_bytes as ([Hσ _] & Ha & _ & Hmissed%root_near); [| easy].
    set (E := fun i => fl (X i - fl (σ * a i))) in *.
    assert (H : forall i, In i axes -> Close (two (-53)) (Rabs (X i - σ * a i)) (Rabs (E i))).
    { intros i [? ?]%Ha. rewrite <- (step_times_byte_exact σ (a i)) by easy.
      apply (close_rnd_abs Double), multiple_minus; apply holds_multiple; [apply clamped | apply rnd_holds]. }
    assert (e <= (1 + two (-52)) * norm2 axes E /\ norm2 axes E <= (1 + two (-52)) * e).
    { split; (apply norm2_le_scaled; [| intros i (? & ? & ? & ?)%H]; numerals; lra). }
    pose proof (norm2_nonneg axes E). numerals. lra.
  Qed.

  Lemma residual_range : (1 + two (-11)) * e <= int8_residual missed <= 1.01 * e + 1.
  Proof.
    pose proof missed_near. pose proof (norm2_nonneg axes (fun i => X i - σ * a i)).
    unfold int8_residual. set (r := INT8_ROOM * _). assert (Hr : 0 <= r) by (subst r; constants; lra).
    pose proof (rnd_between Double r Hr).
    pose proof (rnd_between Double (fl r + INT8_FLOOR) ltac:(constants; lra)).
    pose proof (rnd_between Single (fl (fl r + INT8_FLOOR)) ltac:(constants; lra)). subst r. constants. lra.
  Qed.

  Lemma length_range : (1 - two (-23)) * (n + e) <= int8_length size missed <= 1.01 * (n + e) + 1.
  Proof.
    pose proof missed_near. pose proof (root_near axes X size few_axes ltac:(apply has_bytes)).
    pose proof (norm2_nonneg axes X). pose proof (norm2_nonneg axes (fun i => X i - σ * a i)).
    unfold int8_length. set (r := fl (sqrt size) + _). assert (Hr : 0 <= r) by (subst r; lra).
    pose proof (rnd_between Double r Hr).
    pose proof (rnd_between Double (fl r + INT8_FLOOR) ltac:(constants; lra)).
    pose proof (rnd_between Single (fl (fl r + INT8_FLOOR)) ltac:(constants; lra)). subst r. constants. lra.
  Qed.

  Lemma residual_and_length_finite : (forall i, In i axes -> Rabs (σ * a i) <= two 51) ->
    0 <= int8_residual missed <= 3.1 * two 60 /\ 0 <= int8_length size missed <= 4.1 * two 60.
  Proof.
    intros Ha. assert (n <= 1025 * two 50 /\ e <= 1025 * (3 * two 50)).
    { split; (apply norm2_le_const; [constants; lra .. |]); intros i Hi%Ha; [apply clamped |].
      pose proof (proj2 clamped i) as HX. clear - Hi HX. constants. by_cases. }
    pose proof residual_range. pose proof length_range.
    pose proof (norm2_nonneg axes X). pose proof (norm2_nonneg axes (fun i => X i - σ * a i)). numerals. lra.
  Qed.
End OnePoint.

Lemma dot_le_const axes (a b : point) c : (forall i, In i axes -> Rabs (a i) <= c /\ Rabs (b i) <= c) ->
  Rabs (dot axes a b) <= dim axes * (c * c).
Proof.
  intros H. rewrite <- sum_const. eapply Rle_trans; [apply abs_sum_le | apply total_le].
  intros i [? ?]%H. rewrite Rabs_mult. apply Rmult_le_compat; auto with floats.
Qed.

Lemma single_at_least x y m : x <= y -> - m <= x <= m -> x - two (-24) * m - two (-149) <= fl32 y.
Proof.
  intros ?%(rnd_le Single) ?%Rabs_le. pose proof (rnd_error Single x) as ?%Rabs_le_inv. numerals. lra.
Qed.

Lemma single_at_most x m : - m <= x <= m -> - (1.001 * m + 1) <= fl32 x <= 1.001 * m + 1.
Proof.
  intros H. pose proof (Rabs_le _ _ H). pose proof (rnd_error Single x) as ?%Rabs_le_inv. numerals. lra.
Qed.

Section TwoPoints.
  Variables (axes : list nat) (X Q a b : point) (σ τ size_x missed_x size_q missed_q : R).
  Hypothesis few_axes : Few axes.
  Hypotheses (clamped_x : Clamped X) (clamped_q : Clamped Q).
  Hypothesis bytes_x : HasBytes axes X σ a size_x missed_x.
  Hypothesis bytes_q : HasBytes axes Q τ b size_q missed_q.
  Notation D := (dot axes a b).
  Notation n_x := (norm2 axes X).
  Notation n_q := (norm2 axes Q).
  Notation e_x := (norm2 axes (fun i => X i - σ * a i)).
  Notation e_q := (norm2 axes (fun i => Q i - τ * b i)).
  Notation C := (e_x * (n_q + e_q) + (n_x + e_x) * e_q).
  Notation near := (int8_near D σ τ).
  Notation cross := (int8_cross size_x missed_x size_q missed_q).
  Notation product := (int8_product D σ τ size_x missed_x size_q missed_q).

  Lemma scaled_dot : D * σ * τ = sum (fun i => σ * a i * (τ * b i)) axes.
  Proof. rewrite Rmult_assoc, Rmult_comm, <- sum_scale. apply total_ext. intros. ring. Qed.

  Lemma bytes_keep_product : Rabs (dot axes X Q - D * σ * τ) <= C.
  Proof.
    replace (_ - D * σ * τ) with (sum (fun i => (X i - σ * a i) * Q i) axes +
                                 sum (fun i => σ * a i * (Q i - τ * b i)) axes)
      by (clear; induction axes; simpl; lra).
    eapply Rle_trans; [apply Rabs_triang | apply Rplus_le_compat];
      (eapply Rle_trans; [apply cauchy_schwarz | apply Rmult_le_compat; try apply norm2_nonneg; try apply Rle_refl]).
    - pose proof (norm2_nonneg axes (fun i => Q i - τ * b i)). lra.
    - apply stepped_norm.
  Qed.

  Lemma near_error : Rabs (near - D * σ * τ) <= two (-22) * Rabs (D * σ * τ) + two (-96).
  Proof.
    destruct bytes_x as ([_ Hσ] & Ha & _), bytes_q as ([_ Hτ] & Hb & _).
    eapply Rle_trans; [apply times_two_steps |]; [| constants; lra ..].
    apply whole_dot. intros i Hi. split; [now apply Ha | now apply Hb].
  Qed.

  Lemma cross_covers : 0 <= C /\ (1 + two (-12)) * C - two (-147) <= cross.
  Proof.
    assert (Hterm : forall e l ρ L, 0 <= e -> 0 <= l -> (1 + two (-11)) * e <= ρ -> (1 - two (-23)) * l <= L ->
                      0 <= e * l /\ 0 <= fl32 (ρ * L) /\ (1 + 1.5 * two (-12)) * (e * l) - two (-149) <= fl32 (ρ * L)).
    { clear. intros e l ρ L He Hl ? ?. pose proof (Rmult_le_pos _ _ He Hl).
      assert ((1 + two (-11)) * e * ((1 - two (-23)) * l) <= ρ * L) by (apply Rmult_le_compat; numerals; lra).
      assert (Hpos : 0 <= ρ * L) by (numerals; lra). pose proof (rnd_between Single _ Hpos).
      apply (rnd_nonneg Single) in Hpos. numerals. lra. }
    destruct (residual_range few_axes clamped_x bytes_x) as [ρx _], (length_range few_axes clamped_x bytes_x) as [Lx _].
    destruct (residual_range few_axes clamped_q bytes_q) as [ρq _], (length_range few_axes clamped_q bytes_q) as [Lq _].
    apply Hterm with (3 := ρx) in Lq; [| auto using Rplus_le_le_0_compat, norm2_nonneg ..].
    apply Hterm with (3 := ρq) in Lx; [| auto using Rplus_le_le_0_compat, norm2_nonneg ..].
    unfold int8_cross. rewrite (Rmult_comm (int8_length _ _)). set (s := fl32 _ + _).
    pose proof (rnd_between Single s ltac:(subst s; lra)). subst s. numerals. lra.
  Qed.

  (** The residuals, with their room, cover the steps. What rounding takes is a share of ‖X‖² + ‖Q‖². *)
  Lemma product_covers :
    2 * dot axes X Q - 7 * two (-24) * (dot axes X X + dot axes Q Q) - two (-94) <= fl32 (product + product).
  Proof.
    pose proof (abs_product_le n_x n_q) as ?%Rabs_le_inv. rewrite !norm2_square in *.
    pose proof (cauchy_schwarz axes X Q) as Hdot. pose proof (abs_bounds (dot axes X Q)).
    pose proof bytes_keep_product as ?%near_bounds. pose proof near_error as ?%Rabs_le_inv. pose proof cross_covers.
    set (M := n_x * n_q) in *. set (low := dot axes X Q - two (-22) * M - two (-96) - two (-147)).
    assert (Hproduct : _ <= product)
      by (apply (single_at_least low _ (1.01 * M + two (-95))); subst low; numerals; lra).
    apply (Rplus_le_compat _ _ _ _ Hproduct) in Hproduct as Hdouble.
    apply single_at_least with (m := 2.02 * M + two (-94)) in Hdouble; subst low; numerals; lra.
  Qed.

  (** A score from 8-bit dot products, lowered by the two offsets, is never above the true one. *)
  Theorem int8_score_low : forall scale x q, 0 <= scale -> Shrinks scale x q X Q ->
    let offset := int16_offset INT16_ERROR in
    Lowers (offset size_x - fl32 (product + product)) (offset size_q)
           (scale ^ 2 * score Euclidean axes x q).
  Proof.
    intros scale x q Hscale Hcentring%(centring_keeps_score axes X Q few_axes clamped_x clamped_q _ _ _ Hscale).
    assert (Hunit : 0 <= INT16_ERROR <= 1) by (constants; lra).
    pose proof (int16_offset_low axes X size_x few_axes clamped_x ltac:(apply bytes_x) _ Hunit).
    pose proof (int16_offset_low axes Q size_q few_axes clamped_q ltac:(apply bytes_q) _ Hunit).
    pose proof product_covers. pose proof (squared_nonneg axes X). pose proof (squared_nonneg axes Q).
    unfold Lowers. cbv zeta. rewrite Rabs_pos_eq by easy. constants. lra.
  Qed.

  (** Nothing in single precision is above 2^127, which is about half of the largest single. *)
  Theorem int8_stays_finite : forall c, 0 <= c <= 1 ->
    (forall i, In i axes -> Rabs (σ * a i) <= two 51) -> (forall i, In i axes -> Rabs (τ * b i) <= two 51) ->
    let offset := int16_offset c size_x in
    Rabs offset <= two 121 /\
    Rabs (int8_residual missed_x) <= two 62 /\ Rabs (int8_length size_x missed_x) <= two 63 /\
    Rabs (fl32 D) <= two 34 /\ Rabs (fl32 (fl32 D * σ)) <= two 85 /\ Rabs near <= two 123 /\
    Rabs (fl32 (int8_residual missed_x * int8_length size_q missed_q)) <= two 124 /\
    Rabs (fl32 (int8_length size_x missed_x * int8_residual missed_q)) <= two 124 /\
    Rabs cross <= two 125 /\ Rabs product <= two 125 /\ Rabs (fl32 (product + product)) <= two 126 /\
    Rabs (fl32 (offset - fl32 (product + product))) <= two 127.
  Proof.
    intros c Hc Ha Hb offset.
    pose proof (int16_offset_finite axes X size_x few_axes clamped_x ltac:(apply bytes_x) c Hc) as Hoffset%Rabs_le_inv.
    destruct (residual_and_length_finite few_axes clamped_x bytes_x Ha) as [ρx Lx].
    destruct (residual_and_length_finite few_axes clamped_q bytes_q Hb) as [ρq Lq].
    assert (HD : Rabs (fl32 D) <= two 34).
    { apply rnd_abs_below; [now apply holds_two |]. eapply Rle_trans; [apply dot_le_const with (c := 127) |].
      - intros i Hi. split; [now apply bytes_x | now apply bytes_q].
      - clear - few_axes. constants. lra. }
    assert (Hfirst : Rabs (fl32 (fl32 D * σ)) <= two 85).
    { apply rnd_abs_below; [now apply holds_two |]. destruct bytes_x as [[_ Hσ] _].
      apply Rabs_le_inv in HD. apply Rabs_le. clear - HD Hσ. constants. nra. }
    assert (Hnear : - (5 * two 120) <= near <= 5 * two 120).
    { pose proof (dot_le_const axes _ _ _ (fun i Hi => conj (Ha i Hi) (Hb i Hi))) as H.
      cbv beta in H. rewrite <- scaled_dot in H.
      pose proof near_error as ?%Rabs_le_inv. pose proof (abs_bounds (D * σ * τ)). constants. lra. }
    assert (Hterm : forall ρ L, 0 <= ρ <= 3.1 * two 60 -> 0 <= L <= 4.1 * two 60 ->
                      - (13 * two 120) <= fl32 (ρ * L) <= 13 * two 120).
    { clear. intros ρ L ? ?. pose proof (single_at_most (ρ * L) (12.8 * two 120) ltac:(numerals; nra)). numerals. lra. }
    pose proof (Hterm _ _ ρx Lq). pose proof (Hterm _ _ ρq Lx) as Hother. rewrite (Rmult_comm (int8_residual _)) in Hother.
    assert (_ <= cross <= _) by (apply (single_at_most _ (26 * two 120)); lra).
    assert (_ <= product <= _) by (apply (single_at_most _ (31.1 * two 120)); numerals; lra).
    pose proof (single_at_most (product + product) (63 * two 120) ltac:(numerals; lra)).
    repeat split; try assumption; [.. | apply rnd_abs_below; [now apply holds_two |]];
      apply Rabs_le; subst offset; numerals; lra.
  Qed.
End TwoPoints.

(** ** The kernel's step and bytes keep the integers in range

    The axes are split into runs, and each run into pairs. The step is large enough for each of
    them, where the 0.01 covers its own rounding. *)

Definition int8_steps (X : point) (σ : R) : point := fun i => IZR (ZnearestE (fl (X i * fl (1 / σ)))).

Definition PairFits (X : point) (σ : R) (i j : nat) : Prop :=
  fl (Rabs (X i) + Rabs (X j)) <= (INT8_PAIR + 0.01) * σ.

Definition RunFits (X : point) (σ : R) (run : list nat) : Prop :=
  dim run <= INT8_RUN /\ exists s, HasSquaredSize run X s /\ fl (sqrt s) <= (INT8_LENGTH + 0.01) * σ.

Lemma whole_le x n : Multiple 0 x -> x < IZR n + 1 -> x <= IZR n.
Proof. intros [k ->]. rewrite Rmult_1_r, <- plus_IZR. intros H%lt_IZR. apply IZR_le. lia. Qed.

Section OneStep.
  Context {X : point} {σ : R}.
  Hypotheses (clamped : Clamped X) (is_step : IsStep σ).
  Notation a := (int8_steps X σ).

  Lemma byte_size i : Rabs (X i) <= 179 * σ -> σ * Rabs (a i) <= Rabs (X i) + 0.501 * σ.
  Proof.
    intros HX. assert (Hσ : 0 < σ) by (destruct is_step; constants; lra).
    destruct (nearest_step_error σ (X i) Hσ) as [_ H%near_bounds]; [apply clamped | lra |].
    replace (X i) with (σ * (X i / σ)) at 1 by (field; lra). rewrite Rabs_mult, (Rabs_pos_eq σ) by lra.
    unfold int8_steps. clear HX. nra.
  Qed.

  (** The bytes of a pair meet the hypotheses of [int8_score_low] and [int8_stays_finite]. *)
  Lemma pair_bytes i j : PairFits X σ i j ->
    Rabs (a i) + Rabs (a j) <= 128 /\
    forall k, k = i \/ k = j -> Multiple 0 (a k) /\ Rabs (a k) <= 127 /\ Rabs (σ * a k) <= two 51.
  Proof.
    unfold PairFits. intros Hfits. destruct is_step as [_ Hσ]. assert (Hpos : 0 < σ) by (constants; lra).
    pose proof (Rabs_pos (X i)). pose proof (Rabs_pos (X j)).
    assert (Hsum : Rabs (X i) + Rabs (X j) <= 127.02 * σ)
      by (pose proof (rnd_between Double (Rabs (X i) + Rabs (X j))); constants; lra).
    assert (Hwhole : forall k, Multiple 0 (Rabs (a k))) by (intros; apply multiple_abs, whole_IZR). split.
    - pose proof (byte_size i). pose proof (byte_size j).
      apply whole_le; [now apply multiple_plus | apply Rmult_lt_reg_l with σ; lra].
    - intros k Hk. assert (Rabs (X k) <= 127.02 * σ) by (destruct Hk as [-> | ->]; lra).
      pose proof (byte_size k ltac:(lra)) as Hsize. split; [apply whole_IZR |].
      split; [apply whole_le; [easy | apply Rmult_lt_reg_l with σ; lra] |].
      rewrite Rabs_mult, (Rabs_pos_eq σ) by lra. pose proof (proj2 clamped k) as HX. clear - Hsize HX Hσ Hpos Hwhole.
      destruct (Rlt_dec (Rabs (a k)) (1 + 1)) as [?%whole_le |]; [| easy |]; constants; nra.
  Qed.

  Lemma run_bytes run : RunFits X σ run -> norm2 run a <= 181.
  Proof.
    intros (Hdim & s & Hs%root_near & Hfits); [| constants; lra]. destruct is_step as [_ Hσ].
    assert (Hpos : 0 < σ) by (constants; lra). assert (HX : norm2 run X <= 178.02 * σ) by (constants; lra).
    assert (Hsteps : norm2 run (fun i => σ * a i) <= norm2 run X + norm2 run (fun _ => 0.501 * σ)).
    { apply norm2_triangle. intros i Hi. rewrite Rabs_mult, (Rabs_pos_eq σ), (Rabs_pos_eq (_ * σ)) by lra.
      apply byte_size. pose proof (term_le_norm2 run X i Hi). lra. }
    assert (norm2 run (fun _ => 0.501 * σ) <= 5.7 * (0.501 * σ))
      by (apply norm2_le_const; [constants; lra .. | intros; rewrite Rabs_pos_eq; lra]).
    apply Rle_trans with (/ σ * norm2 run (fun i => σ * a i)).
    - apply norm2_le_scaled; [now apply Rlt_le, Rinv_0_lt_compat |].
      intros i _. rewrite Rabs_mult, (Rabs_pos_eq σ) by lra. right. field. lra.
    - apply Rmult_le_reg_l with σ; [easy | field_simplify; lra].
  Qed.
End OneStep.

(** Every step count fits 8 bits, the products of a pair and of a run add up within 16 bits, and the
    totals of up to 2^15 + 2 runs add up within 32 bits. *)
Theorem int8_no_overflow : forall X Q σ τ, Clamped X -> Clamped Q -> IsStep σ -> IsStep τ ->
  let a := int8_steps X σ in
  let b := int8_steps Q τ in
  let Fits run := RunFits X σ run /\ RunFits Q τ run in
  (forall i j, PairFits X σ i j -> PairFits Q τ i j ->
     Rabs (a i) <= 127 /\ Rabs (a j) <= 127 /\ Rabs ((a i + 128) * b i + (a j + 128) * b j) < two 15) /\
  (forall run, Fits run -> Rabs (dot run a b) < two 15) /\
  (forall runs, Forall Fits runs -> INR (length runs) <= two 15 + 2 -> Rabs (dot (concat runs) a b) < two 31).
Proof.
  intros X Q σ τ HX HQ Hσ Hτ a b Fits.
  assert (Hrun : forall run, Fits run -> Rabs (dot run a b) <= 181 * 181).
  { intros run [? ?]. eapply Rle_trans; [apply cauchy_schwarz |].
    apply Rmult_le_compat; try apply norm2_nonneg; now apply run_bytes. }
  split; [| split].
  - intros i j [_ Ha]%(pair_bytes HX Hσ) [Hb _]%(pair_bytes HQ Hτ). fold a in Ha. fold b in Hb.
    assert (Hterm : forall k, k = i \/ k = j -> Rabs ((a k + 128) * b k) <= 255 * Rabs (b k)).
    { intros k (_ & ?%Rabs_le_inv & _)%Ha. rewrite Rabs_mult.
      apply Rmult_le_compat_r; [apply Rabs_pos | apply Rabs_le; lra]. }
    repeat split; [apply Ha; auto .. |]. eapply Rle_lt_trans; [apply Rabs_triang |].
    pose proof (Hterm i (or_introl eq_refl)). pose proof (Hterm j (or_intror eq_refl)). numerals. lra.
  - intros run ?%Hrun. numerals. lra.
  - intros runs Hall Hcount. apply Rle_lt_trans with (INR (length runs) * (181 * 181)); [| numerals; lra].
    clear Hcount. induction Hall as [| run runs ?%Hrun _ IH]; [simpl; rewrite Rabs_R0; lra |].
    cbn [concat length]. rewrite S_INR, sum_app. eapply Rle_trans; [apply Rabs_triang | lra].
Qed.
