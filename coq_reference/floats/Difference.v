(** * The sign of the difference between two rows' scores, found in doubles

    [x] is a row, [p] the pivot row and [q] the query. On each axis [t] and [ts] measure the gap
    from [x] to [p], and [b] and [bs] the gap from [p] to [q]. Any product may underflow. *)

From KNN.floats Require Export Gaps.

(** Two sparse rows together store at most this many values. *)
Notation FewForTwo axes := (dim axes <= 2 * MAX_COLUMNS).

(** [used] is [axes], in any order, less some on which [x] and [p] are equal. *)
Definition LeavesOutEqual (x p : point) (axes used : list nat) : Prop :=
  exists rest, Permutation axes (used ++ rest) /\ forall i, In i rest -> x i = p i.

(** What a computed difference must exceed in size, given the sum [M] of the magnitudes. *)
Definition difference_bound (M : R) : R := fl (fl (DIFFERENCE_ERROR * M) + DIFFERENCE_FLOOR).

Local Ltac all_constants := unfold DIFFERENCE_ERROR, DIFFERENCE_FLOOR in *; constants.

(** ** Sums of terms of either sign *)

(** A sum of rounded terms is also a sum of the unrounded ones. So each theorem below holds whether
    or not a term's last product is fused with the addition. *)
Lemma folds_rounded F t axes s : Folds F Sum (fun i => rnd F (t i)) axes s -> Folds F Sum t axes s.
Proof.
  induction 1 as [| i a s _ IH | |]; [constructor | | now constructor | econstructor; eassumption].
  rewrite <- (Rplus_0_r (t i)). apply (FoldsBoth F Sum t [i] a); [| easy].
  apply (FoldsTerm F Sum), FoldsNothing.
Qed.

Lemma one_more_rounding e size exact s : 0 <= e <= / 4 -> Rabs exact + two (-1022) <= size ->
  Rabs (s - exact) <= e * size -> Rabs (fl s - exact) <= (e + 1.5 * ROUNDOFF) * size.
Proof.
  intros He Hsize (? & ?)%near_bounds. pose proof (rnd_error Double s) as ?%Rabs_le_inv.
  pose proof (Rabs_pos exact). pose proof (bpow_ge_0 radix2 (-1022)).
  assert (e * size <= size / 4) by nra. apply Rabs_le. constants. lra.
Qed.

Lemma folds_sum_nonneg F t axes s : Folds F Sum t axes s -> (forall i, In i axes -> 0 <= t i) -> 0 <= s.
Proof.
  induction 1 as [| | | a b s Hperm _ IH]; intros Ht; [lra | | |].
  1, 2: apply rnd_nonneg, Rplus_le_le_0_compat; auto with datatypes.
  apply IH. intros i ?%(Permutation_in _ Hperm). auto.
Qed.

Lemma few_enough axes : FewForTwo axes -> dim axes <= two 22.
Proof. constants. lra. Qed.

Lemma signed_sum_error t axes s : dim axes <= two 22 -> Folds Double Sum t axes s ->
  Rabs (s - sum t axes) <= dim axes * (1.5 * ROUNDOFF) * sum (fun i => Rabs (t i) + two (-1022)) axes.
Proof.
  set (size := sum (fun i => Rabs (t i) + two (-1022))). pose proof (bpow_ge_0 radix2 (-1022)) as Hleast.
  assert (Hpos : forall a, 0 <= size a)
    by (intros; apply total_nonneg; intros i; pose proof (Rabs_pos (t i)); lra).
  assert (Hsize : forall a, 1 <= dim a -> Rabs (sum t a) + two (-1022) <= size a).
  { intros a ?. unfold size. rewrite sum_add, sum_const. pose proof (abs_sum_le t a). nra. }
  assert (Hnil : forall s, Rabs (s - sum t []) <= dim [] * (1.5 * ROUNDOFF) * size [] -> s = 0)
    by (rewrite dim_nil; cbn [total]; intros ? ?%Rabs_le_inv; lra).
  assert (Hu : 0 < ROUNDOFF) by apply bpow_gt_0.
  intros Hdim H. induction H as [| i a s _ IH | a b s s' Ha%folds_holds IHa Hb%folds_holds IHb
                                 | a b s Hperm _ IH].
  - cbn. by_cases.
  - pose proof (dim_nonneg a). specialize (Hsize (i :: a)). rewrite dim_cons in *.
    rewrite (Rmult_plus_distr_r (dim a)), Rmult_1_l.
    apply one_more_rounding; [constants; lra | apply Hsize; lra |].
    replace (_ - _) with (s - sum t a) by (simpl; ring). eapply Rle_trans; [apply IH; lra |].
    apply Rmult_le_compat_l; [nra |]. pose proof (Rabs_pos (t i)). unfold size. cbn [total join]. lra.
  - pose proof (dim_nonneg a). pose proof (dim_nonneg b). pose proof (dim_app a b) as Happ.
    specialize (IHa ltac:(lra)). specialize (IHb ltac:(lra)). cbn [join].
    destruct a as [| i a]; [now rewrite (Hnil s IHa), Rplus_0_l, rnd_exact |].
    destruct b as [| j b]; [now rewrite (Hnil s' IHb), app_nil_r, Rplus_0_r, rnd_exact |].
    assert (1 <= dim (i :: a) /\ 1 <= dim (j :: b)) as [Ha1 Hb1]
      by (rewrite !dim_cons; pose proof (dim_nonneg a); pose proof (dim_nonneg b); lra).
    set (A := i :: a) in *. set (B := j :: b) in *. clearbody A B.
    replace (dim (A ++ B) * _) with ((dim A + dim B - 1) * (1.5 * ROUNDOFF) + 1.5 * ROUNDOFF)
      by (rewrite Happ; ring).
    apply one_more_rounding; [constants; lra | apply Hsize; lra |].
    replace (size (A ++ B)) with (size A + size B) by (symmetry; apply sum_app). rewrite sum_app.
    assert (0 <= (dim B - 1) * size A /\ 0 <= (dim A - 1) * size B) as [? ?]
      by (split; apply Rmult_le_pos; auto; lra).
    apply Rabs_le_inv in IHa, IHb. apply Rabs_le. constants. lra.
  - unfold size. rewrite <- (dim_perm _ _ Hperm), <- !(total_perm _ _ _ _ Hperm) in *. now apply IH.
Qed.

Lemma bounded_sum_error t m axes s : dim axes <= two 22 -> (forall i, In i axes -> Rabs (t i) <= m i) ->
  Folds Double Sum t axes s ->
  0 <= sum m axes /\ Rabs (s - sum t axes) <= 1.5 * two (-31) * sum m axes + two (-1030).
Proof.
  intros Hdim Hm%(total_le Sum) H%signed_sum_error; [| easy]. rewrite sum_add, sum_const in H.
  pose proof (total_nonneg Sum _ axes (fun i => Rabs_pos (t i))). pose proof (dim_nonneg axes).
  split; [lra |]. apply (Rle_trans _ _ _ H).
  apply Rle_trans with (1.5 * two (-31) * (sum m axes + two (-1000))); [| numerals; lra].
  clear H. apply Rmult_le_compat; constants; lra.
Qed.

Lemma nonneg_sum_error m axes s : dim axes <= two 22 -> (forall i, In i axes -> 0 <= m i) ->
  Folds Double Sum m axes s -> 0 <= sum m axes <= 1.01 * s + two (-1029).
Proof.
  intros Hdim Hm H. apply (bounded_sum_error m m) in H as [? ?%Rabs_le_inv]; [numerals; lra | easy |].
  intros i ?%Hm. by_cases.
Qed.

(** The computed term [c] stands for the true term [e], with the magnitude [m]. *)
Definition StandsFor (e c m : R) : Prop := Rabs c <= m /\ Rabs (c - e) <= two (-40) * m + two (-1070).

Lemma difference_error e c m axes D M : dim axes <= two 22 ->
  (forall i, In i axes -> StandsFor (e i) (c i) (m i)) ->
  Folds Double Sum c axes D -> Folds Double Sum m axes M ->
  0 <= fl (DIFFERENCE_ERROR * M) + two (-1020) /\
  Rabs (D - sum e axes) <= 0.8 * fl (DIFFERENCE_ERROR * M) + two (-1020).
Proof.
  intros Hdim H HD HM.
  apply (bounded_sum_error c m) in HD as [_ HD%Rabs_le_inv]; [| easy | apply H].
  apply nonneg_sum_error in HM; [| easy | intros i [? _]%H; pose proof (Rabs_pos (c i)); lra].
  assert (Hup : forall i, In i axes -> c i <= e i + two (-40) * m i + two (-1070))
    by (intros i [_ ?%Rabs_le_inv]%H; lra).
  assert (Hdown : forall i, In i axes -> e i <= c i + two (-40) * m i + two (-1070))
    by (intros i [_ ?%Rabs_le_inv]%H; lra).
  sum_up Hup axes. sum_up Hdown axes. clear H. change (fun i => ?f i) with f in *.
  pose proof (rnd_error Double (DIFFERENCE_ERROR * M)) as Hround%Rabs_le_inv.
  revert Hround. unfold Rabs at 1 2.
  destruct Rcase_abs; (split; [| apply Rabs_le]); all_constants; lra.
Qed.

Lemma sign_is_settled e c m axes D M : FewForTwo axes ->
  (forall i, In i axes -> StandsFor (e i) (c i) (m i)) ->
  Folds Double Sum c axes D -> Folds Double Sum m axes M -> difference_bound M < Rabs D ->
  (0 < D /\ 0 < sum e axes) \/ (D < 0 /\ sum e axes < 0).
Proof.
  intros Hdim%few_enough H HD HM Hclear.
  destruct (difference_error _ _ _ _ _ _ Hdim H HD HM) as [? ?%Rabs_le_inv].
  rewrite <- (rnd_exact Double (Rabs D)) in Hclear by eauto using holds_abs, folds_holds.
  apply rounded_lt in Hclear. clear H HD HM. unfold DIFFERENCE_FLOOR in *. numerals. by_cases.
Qed.

Lemma score_difference m axes used x p q : fold_of m = Sum -> LeavesOutEqual x p axes used ->
  sum (fun i => term m (x i - q i) - term m (p i - q i)) used = score m axes x q - score m axes p q.
Proof.
  intros Hm (rest & Hperm & Hequal). unfold score. rewrite Hm, !(total_perm _ _ _ _ Hperm), !sum_app.
  replace (sum (fun i => term m (x i - q i)) rest) with (sum (fun i => term m (p i - q i)) rest).
  - clear. induction used; simpl; lra.
  - apply Rle_antisym; apply total_le; intros i ->%Hequal; apply Rle_refl.
Qed.

(** ** Sums of squares

    The weight [w] keeps the products in range. The proofs need only that it is positive. *)

Definition lifted (w size : R) : R := fl (fl (size * w) + DIFFERENCE_FLOOR).

(** A term and its magnitude, before the last rounding. *)
Definition square_term (w t b : R) : R := fl (t * w) * fl (fl (t * w) + fl (2 * fl (b * w))).

Definition square_magnitude (w ts bs : R) : R := lifted w ts * fl (lifted w ts + fl (2 * fl (bs * w))).

Lemma twice_exact x : Holds Double x -> fl (2 * x) = 2 * x.
Proof. intros. rewrite double. now apply rnd_exact, holds_doubled. Qed.

Lemma weighted_gap w g gap size : 0 < w -> Measures g gap size ->
  Rabs (fl (gap * w)) <= fl (size * w) /\
  Rabs (fl (gap * w) - g * w) <= 5 * ROUNDOFF * fl (size * w) + two (-1074).
Proof.
  intros Hw%Rlt_le (_ & _ & Hsize & Herror).
  apply (Rmult_le_compat_r _ _ _ (Rabs_pos w)) in Hsize, Herror.
  rewrite <- Rabs_mult, (Rabs_pos_eq w) in Hsize, Herror by easy. split; [now apply rnd_abs_le |].
  pose proof (Rabs_pos (gap * w)). destruct (rnd_between Double (size * w)) as [? _]; [lra |].
  pose proof (rnd_error Double (gap * w)) as ?%Rabs_le_inv.
  apply Rabs_le_inv in Herror. apply Rabs_le. constants. lra.
Qed.

(** The floor makes the error of a weighted gap relative, even if it underflows. *)
Lemma lifted_gap w g gap size : 0 < w -> Measures g gap size ->
  DIFFERENCE_FLOOR <= lifted w size /\ Rabs (fl (gap * w)) <= lifted w size /\
  Rabs (fl (gap * w) - g * w) <= 6 * ROUNDOFF * lifted w size.
Proof.
  intros Hw [? ?]%(weighted_gap w); [| easy]. pose proof (Rabs_pos (fl (gap * w))).
  assert (DIFFERENCE_FLOOR <= lifted w size) by (apply rnd_above; [now apply holds_two | lra]).
  assert (fl (size * w) <= lifted w size) by (apply rnd_above; [apply rnd_holds | all_constants; lra]).
  all_constants. lra.
Qed.

Lemma product_stands_for A a m B b n :
  Rabs a <= m -> Rabs (a - A) <= 6 * ROUNDOFF * m -> Rabs b <= n -> Rabs (b - B) <= 9 * ROUNDOFF * n ->
  StandsFor (A * B) (a * b) (m * n).
Proof.
  assert (Hmult : forall x y c d, Rabs x <= c -> Rabs y <= d -> - (c * d) <= x * y <= c * d).
  { intros. apply Rabs_le_inv. rewrite Rabs_mult. apply Rmult_le_compat; auto with floats. }
  intros Ha HA Hb HB. pose proof (Hmult _ _ _ _ Ha Hb). pose proof (Hmult _ _ _ _ Ha HB).
  pose proof (Hmult _ _ _ _ HA Hb). pose proof (Hmult _ _ _ _ HA HB).
  split; apply Rabs_le; constants; lra.
Qed.

(** (x - q)² - (p - q)² = t (t + 2 b). *)
Lemma square_term_stands w x p q t ts b bs : 0 < w -> Measures (x - p) t ts -> Measures (p - q) b bs ->
  StandsFor (w * w * (term Euclidean (x - q) - term Euclidean (p - q)))
    (square_term w t b) (square_magnitude w ts bs).
Proof.
  intros Hw (Hfloor & Ht & Et)%(lifted_gap w) (Hb & Eb)%(weighted_gap w); [| easy ..].
  replace (w * w * _) with ((x - p) * w * ((x - p) * w + 2 * ((p - q) * w))) by (simpl; ring).
  unfold square_term, square_magnitude. rewrite !twice_exact by apply rnd_holds.
  assert (Hsum : Rabs (fl (t * w) + 2 * fl (b * w)) <= lifted w ts + 2 * fl (bs * w))
    by (apply Rabs_le_inv in Ht, Hb; apply Rabs_le; lra).
  apply product_stands_for; [easy | easy | now apply rnd_abs_le |].
  pose proof (rnd_error Double (fl (t * w) + 2 * fl (b * w))) as ?%Rabs_le_inv.
  pose proof (Rabs_pos (fl (b * w))).
  destruct (rnd_between Double (lifted w ts + 2 * fl (bs * w))) as [? _]; [all_constants; lra |].
  apply Rabs_le_inv in Et, Eb. apply Rabs_le. all_constants. lra.
Qed.

(** A computed difference of sums of squares that exceeds its bound in size is not 0, and has the
    sign of the true difference. *)
Theorem difference_sound : forall axes used x p q w t ts b bs D M,
  LeavesOutEqual x p axes used -> FewForTwo used -> 0 < w ->
  (forall i, In i used -> Measures (x i - p i) (t i) (ts i) /\ Measures (p i - q i) (b i) (bs i)) ->
  Folds Double Sum (fun i => square_term w (t i) (b i)) used D ->
  Folds Double Sum (fun i => square_magnitude w (ts i) (bs i)) used M ->
  difference_bound M < Rabs D ->
  (0 < D /\ score Euclidean axes p q < score Euclidean axes x q) \/
  (D < 0 /\ score Euclidean axes x q < score Euclidean axes p q).
Proof.
  intros * Hused Hdim Hw H HD HM Hclear.
  pose proof (sign_is_settled _ _ _ _ _ _ Hdim
    (fun i Hi => square_term_stands w _ _ _ _ _ _ _ Hw (proj1 (H i Hi)) (proj2 (H i Hi)))
    HD HM Hclear) as Hsign.
  rewrite sum_scale, (score_difference _ axes) in Hsign by easy.
  assert (Hww : 0 < w * w) by nra. clear - Hsign Hww. destruct Hsign; [left | right]; nra.
Qed.

(** ** Points that are only known to within an error

    [difference_sign] and [drop_farther] of [exact/difference.py] take such an [error]. *)

(** [S] is the sum of the spreads, and [n] is at least the count of axes. *)
Definition near_bound (M S n error : R) : R :=
  fl (difference_bound M + fl (fl (5 * error) * fl (S + fl (2 * n * error)))).

Definition spread (ts bs : R) : R := fl (ts + 2 * bs).

Lemma spread_covers T t ts B b bs : Measures T t ts -> Measures B b bs ->
  Rabs T + Rabs B <= 1.01 * spread ts bs.
Proof.
  intros (_ & ? & Ht & Et%Rabs_le_inv) (_ & ? & Hb & Eb%Rabs_le_inv). apply Rabs_le_inv in Ht, Hb.
  assert (Rabs T <= 1.001 * ts /\ Rabs B <= 1.001 * bs) as [? ?]
    by (split; apply Rabs_le; constants; lra).
  unfold spread. rewrite double.
  destruct (close_rnd Double (ts + (bs + bs))) as (_ & ? & ? & _); [auto with floats | lra |].
  constants. lra.
Qed.

(** How far the difference of the terms moves if each of the three values moves by [e]. *)
Lemma moved_term e x p q x' p' q' : Rabs (x - x') <= e -> Rabs (p - p') <= e -> Rabs (q - q') <= e ->
  Rabs (term Euclidean (x - q) - term Euclidean (p - q)
        - (term Euclidean (x' - q') - term Euclidean (p' - q')))
  <= 4 * e * (Rabs (x' - p') + Rabs (p' - q') + e).
Proof.
  assert (Hmult : forall x y c d, Rabs x <= c -> Rabs y <= d -> - (c * d) <= x * y <= c * d).
  { intros. apply Rabs_le_inv. rewrite Rabs_mult. apply Rmult_le_compat; auto with floats. }
  intros ?%Rabs_le_inv ?%Rabs_le_inv ?%Rabs_le_inv.
  assert (Rabs (x - x' - (q - q')) <= 2 * e /\ Rabs (p - p' - (q - q')) <= 2 * e /\
          Rabs (x - x' - (p - p')) <= 2 * e) as (Hxq & Hpq & Hxp) by (repeat split; apply Rabs_le; lra).
  pose proof (Hmult _ (x' - p') _ _ Hxq (Rle_refl _)).
  pose proof (Hmult _ (p' - q') _ _ Hxp (Rle_refl _)).
  pose proof (Hmult _ _ _ _ Hxq Hxq). pose proof (Hmult _ _ _ _ Hpq Hpq).
  pose proof (square_nonneg (x - x' - (q - q'))). pose proof (square_nonneg (p - p' - (q - q'))).
  cbn [term]. apply Rabs_le. lra.
Qed.

(** What [near_bound] adds covers those moves on all the axes, but for a share of the floor. *)
Lemma raise_covers s axes S n error : dim axes <= n <= two 22 -> two (-100) <= error <= two (-50) ->
  (forall i, In i axes -> 0 <= s i) -> Folds Double Sum s axes S ->
  4 * error * (1.01 * sum s axes + dim axes * error)
  <= fl (fl (5 * error) * fl (S + fl (2 * n * error))) + two (-1020).
Proof.
  intros Hn He Hs HS. pose proof (dim_nonneg axes).
  apply nonneg_sum_error in HS as Hsum; [| lra | easy].
  pose proof (folds_sum_nonneg _ _ _ _ HS Hs).
  assert (0 <= dim axes * error <= n * error) by (numerals; nra).
  destruct (rnd_between Double (2 * n * error)) as [? _]; [lra |].
  pose proof (rnd_nonneg Double (2 * n * error) ltac:(lra)).
  destruct (rnd_between Double (S + fl (2 * n * error))) as [? _]; [lra |].
  pose proof (rnd_nonneg Double (S + fl (2 * n * error)) ltac:(lra)).
  set (total := fl (S + _)) in *.
  destruct (rnd_between Double (5 * error)) as [? _]; [numerals; lra |].
  assert (0 <= error * total /\ 4.9 * error * total <= fl (5 * error) * total) as [? ?]
    by (split; [apply Rmult_le_pos | apply Rmult_le_compat_r]; numerals; lra).
  destruct (rnd_between Double (fl (5 * error) * total)) as [? _]; [lra |].
  apply Rle_trans with (4 * error * (1.1 * total + two (-1020))); [apply Rmult_le_compat_l |];
    numerals; lra.
Qed.

(** The gaps are measured between [x'], [p'] and [q'], whose values are each within [error] of those
    of the true points. A computed difference that exceeds the raised bound in size is not 0, and has
    the sign of the difference of the true points' scores. *)
Theorem near_difference_sound : forall axes x p q x' p' q' error n t ts b bs D M S,
  dim axes <= n <= two 22 -> two (-100) <= error <= two (-50) ->
  (forall i, In i axes ->
     Rabs (x i - x' i) <= error /\ Rabs (p i - p' i) <= error /\ Rabs (q i - q' i) <= error) ->
  (forall i, In i axes -> Measures (x' i - p' i) (t i) (ts i) /\ Measures (p' i - q' i) (b i) (bs i)) ->
  Folds Double Sum (fun i => square_term 1 (t i) (b i)) axes D ->
  Folds Double Sum (fun i => square_magnitude 1 (ts i) (bs i)) axes M ->
  Folds Double Sum (fun i => spread (ts i) (bs i)) axes S ->
  near_bound M S n error < Rabs D ->
  (0 < D /\ score Euclidean axes p q < score Euclidean axes x q) \/
  (D < 0 /\ score Euclidean axes x q < score Euclidean axes p q).
Proof.
  intros * Hn He Hnear H HD HM HS Hclear.
  destruct (difference_error _ _ _ _ _ _ (Rle_trans _ _ _ (proj1 Hn) (proj2 Hn))
    (fun i Hi => square_term_stands 1 _ _ _ _ _ _ _ Rlt_0_1 (proj1 (H i Hi)) (proj2 (H i Hi))) HD HM)
    as [Hpos Herror%Rabs_le_inv].
  rewrite sum_scale in Herror.
  pose proof (fun i Hi => spread_covers _ _ _ _ _ _ (proj1 (H i Hi)) (proj2 (H i Hi))) as Hspread.
  apply (raise_covers _ _ _ n error) in HS; [| easy | easy |].
  2: { intros i ?%Hspread.
       pose proof (Rabs_pos (x' i - p' i)). pose proof (Rabs_pos (p' i - q' i)). lra. }
  set (e := fun i => term Euclidean (x i - q i) - term Euclidean (p i - q i)).
  set (e' := fun i => term Euclidean (x' i - q' i) - term Euclidean (p' i - q' i)) in *.
  set (s := fun i => spread (ts i) (bs i)) in *.
  assert (Hmoved : Rabs (sum e axes - sum e' axes)
                   <= 4 * error * (1.01 * sum s axes + dim axes * error)).
  { assert (Hone : forall i, In i axes -> Rabs (e i - e' i) <= 4 * error * (1.01 * s i + error)).
    { intros i Hi. destruct (Hnear i Hi) as (? & ? & ?). specialize (Hspread i Hi).
      eapply Rle_trans; [now apply (moved_term error) |].
      unfold s. apply Rmult_le_compat_l; numerals; lra. }
    clearbody e e' s. clear - Hone. induction axes as [| i axes IH]; [cbn; by_cases |].
    pose proof (Hone i (in_eq _ _)) as ?%Rabs_le_inv.
    pose proof (IH (fun j Hj => Hone j (in_cons _ _ _ Hj))) as ?%Rabs_le_inv.
    rewrite dim_cons. cbn [total join]. apply Rabs_le. lra. }
  unfold e in Hmoved. rewrite (score_difference _ axes) in Hmoved;
    [| easy | exists []; now rewrite app_nil_r].
  rewrite <- (rnd_exact Double (Rabs D)) in Hclear by eauto using holds_abs, folds_holds.
  apply rounded_lt in Hclear. apply Rabs_le_inv in Hmoved. unfold difference_bound in Hclear.
  destruct (rnd_between Double (fl (DIFFERENCE_ERROR * M) + DIFFERENCE_FLOOR)) as [Hround _];
    [unfold DIFFERENCE_FLOOR; numerals; lra |].
  clear - Hpos Herror HS Hmoved Hclear Hround. unfold DIFFERENCE_FLOOR in *. numerals. by_cases.
Qed.

(** ** Stopping after the lead axes: [choose_leads] and [drop_farther] *)

(** [rest] is the sum of the squares of the pivot's lifted gaps on the other axes. *)
Definition lead_bound (M rest : R) : R :=
  fl (fl (fl (DIFFERENCE_ERROR * M) + fl (2 * rest)) + DIFFERENCE_FLOOR).

(** On any axis, a row gains on the pivot by at most the pivot's own term. *)
Lemma gain_is_small w x p q b bs : 0 < w -> Measures (p - q) b bs ->
  0 <= w * w * (term Euclidean (x - q) - term Euclidean (p - q)) + 1.1 * (lifted w bs * lifted w bs).
Proof.
  intros Hw (_ & ?%Rabs_le_inv & ?%Rabs_le_inv)%(lifted_gap w); [| easy].
  assert (0 <= (1.01 * lifted w bs - (p - q) * w) * (1.01 * lifted w bs + (p - q) * w))
    by (apply Rmult_le_pos; constants; lra).
  pose proof (square_nonneg ((x - q) * w)). pose proof (square_nonneg (lifted w bs)). cbn [term]. lra.
Qed.

(** If the difference on the lead axes alone exceeds its bound, the row is truly farther than the
    pivot, whatever it holds on the other axes. *)
Theorem lead_axes_sound : forall axes leads others x p q w t ts b bs D M rest,
  LeavesOutEqual x p axes (leads ++ others) -> FewForTwo leads -> FewForTwo others -> 0 < w ->
  (forall i, In i leads -> Measures (x i - p i) (t i) (ts i) /\ Measures (p i - q i) (b i) (bs i)) ->
  (forall i, In i others -> Measures (p i - q i) (b i) (bs i)) ->
  Folds Double Sum (fun i => square_term w (t i) (b i)) leads D ->
  Folds Double Sum (fun i => square_magnitude w (ts i) (bs i)) leads M ->
  Folds Double Sum (fun i => lifted w (bs i) * lifted w (bs i)) others rest ->
  lead_bound M rest < D -> score Euclidean axes p q < score Euclidean axes x q.
Proof.
  intros * Hused Hleads%few_enough Hothers%few_enough Hw H Hpivot HD HM Hrest Hclear.
  destruct (difference_error _ _ _ _ _ _ Hleads
    (fun i Hi => square_term_stands w _ _ _ _ _ _ _ Hw (proj1 (H i Hi)) (proj2 (H i Hi))) HD HM)
    as [Hpos Herror%Rabs_le_inv].
  pose proof (fun i Hi => gain_is_small w (x i) _ _ _ _ Hw (Hpivot i Hi)) as Hgain.
  sum_up Hgain others. rewrite sum_scale in Herror.
  rewrite <- (rnd_exact Double D) in Hclear by eauto using folds_holds. apply rounded_lt in Hclear.
  rewrite twice_exact in Hclear by eauto using folds_holds.
  apply nonneg_sum_error in Hrest; [| easy | auto with floats].
  apply Rminus_gt_0_lt, (Rmult_lt_reg_l (w * w)); [nra |].
  rewrite <- (score_difference Euclidean _ _ _ _ q eq_refl Hused), sum_app.
  pose proof (rnd_error Double (fl (DIFFERENCE_ERROR * M) + 2 * rest)) as Hround%Rabs_le_inv.
  clear - Hpos Herror Hgain Hclear Hrest Hround. unfold DIFFERENCE_FLOOR in *. numerals. by_cases.
Qed.

(** ** Manhattan *)

(** Multiplying by 1 or -1 is exact. *)
Definition manhattan_term (t b : R) : R :=
  let along := if Rlt_dec b 0 then - t else t in Rmax along (fl (- along - fl (2 * Rabs b))).

(** Where the pivot's gap is much the wider, only its sign counts, so its error does not. *)
Definition manhattan_magnitude (ts b bs : R) : R :=
  fl (ts + if Rle_dec (Rabs b) (fl (fl (2 * ts) + fl (DIFFERENCE_ERROR * bs))) then bs else 0).

Lemma manhattan_term_is t b : Holds Double t -> Holds Double b ->
  manhattan_term t b = fl (Rabs (t + b) - Rabs b).
Proof.
  intros Ht Hb. unfold manhattan_term. rewrite twice_exact by auto with floats.
  set (along := if Rlt_dec b 0 then - t else t).
  assert (Holds Double along) by (subst along; destruct Rlt_dec; auto with floats).
  replace (Rabs (t + b) - Rabs b) with (Rmax along (- along - 2 * Rabs b))
    by (subst along; unfold Rabs; destruct Rlt_dec; repeat destruct Rcase_abs; by_cases).
  destruct (Rle_or_lt along (- along - 2 * Rabs b)) as [| ?%Rlt_le].
  - now rewrite !Rmax_right by auto using rnd_above.
  - now rewrite !Rmax_left, rnd_exact by auto using rnd_below.
Qed.

Lemma manhattan_term_stands w x p q t0 ts0 b0 bs0 : 0 < w ->
  Measures (x - p) t0 ts0 -> Measures (p - q) b0 bs0 ->
  StandsFor (w * (term Manhattan (x - q) - term Manhattan (p - q)))
    (manhattan_term (fl (t0 * w)) (fl (b0 * w)))
    (manhattan_magnitude (lifted w ts0) (fl (b0 * w)) (fl (bs0 * w))).
Proof.
  intros Hw (Hfloor & Hsize & Et%Rabs_le_inv)%(lifted_gap w) (Hbs & Eb%Rabs_le_inv)%(weighted_gap w);
    [| easy ..].
  assert (Ht := rnd_holds Double (t0 * w)). assert (Hb := rnd_holds Double (b0 * w)).
  assert (Hts : Holds Double (lifted w ts0)) by apply rnd_holds.
  rewrite manhattan_term_is by easy. unfold manhattan_magnitude. rewrite twice_exact by easy.
  replace (w * _) with (Rabs ((x - p) * w + (p - q) * w) - Rabs ((p - q) * w))
    by (replace (_ * w + _ * w) with ((x - q) * w) by ring; rewrite !Rabs_mult, (Rabs_pos_eq w) by lra; simpl; ring).
  set (t := fl (t0 * w)) in *. set (b := fl (b0 * w)) in *. set (ts := lifted w ts0) in *.
  set (bs := fl (bs0 * w)) in *. set (T := (x - p) * w) in *. set (B := (p - q) * w) in *.
  set (c := Rabs (t + b) - Rabs b). clearbody T B t b ts bs.
  assert (Hc : Rabs c <= ts).
  { eapply Rle_trans; [apply Rabs_triang_inv2 |]. now replace (t + b - b) with t by ring. }
  assert (0 <= ts /\ 0 <= bs) as [? ?] by (pose proof (Rabs_pos t); pose proof (Rabs_pos b); lra).
  split; [apply rnd_abs_le; destruct Rle_dec; lra |].
  pose proof (rnd_error Double c) as Hround%Rabs_le_inv. destruct Rle_dec as [_ | Hwide%Rnot_le_lt].
  - destruct (rnd_between Double (ts + bs)) as [? _]; [lra |].
    destruct (near_bounds b B (5 * ROUNDOFF * bs + two (-1074))) as [_ ?]; [now apply Rabs_le |].
    destruct (near_bounds (t + b) (T + B) (6 * ROUNDOFF * (ts + bs) + two (-1074))) as [_ ?];
      [apply Rabs_le; constants; lra |].
    apply Rabs_le. subst c. constants. lra.
  - rewrite <- (rnd_exact Double (Rabs b)) in Hwide by auto with floats. apply rounded_lt in Hwide.
    destruct (rnd_between Double (DIFFERENCE_ERROR * bs)) as [Hlow _]; [all_constants; lra |].
    assert (Hnear : Rabs (c - (Rabs (T + B) - Rabs B)) <= 6 * ROUNDOFF * ts + two (-1071)).
    { apply Rabs_le_inv in Hsize. apply Rabs_le. subst c. clear Hround Hc Hbs. all_constants. by_cases. }
    rewrite Rplus_0_r, (rnd_exact _ ts) by easy. apply Rabs_le_inv in Hnear. apply Rabs_le.
    clear Hwide Hlow. constants. lra.
Qed.

(** A computed difference of Manhattan scores that exceeds its bound in size is not 0, and has the
    sign of the true difference. The weight [w] keeps the sums in range. *)
Theorem manhattan_difference_sound : forall axes used x p q w t ts b bs D M,
  LeavesOutEqual x p axes used -> FewForTwo used -> 0 < w ->
  (forall i, In i used -> Measures (x i - p i) (t i) (ts i) /\ Measures (p i - q i) (b i) (bs i)) ->
  Folds Double Sum (fun i => manhattan_term (fl (t i * w)) (fl (b i * w))) used D ->
  Folds Double Sum (fun i => manhattan_magnitude (lifted w (ts i)) (fl (b i * w)) (fl (bs i * w))) used M ->
  difference_bound M < Rabs D ->
  (0 < D /\ score Manhattan axes p q < score Manhattan axes x q) \/
  (D < 0 /\ score Manhattan axes x q < score Manhattan axes p q).
Proof.
  intros * Hused Hdim Hw H HD HM Hclear.
  pose proof (sign_is_settled _ _ _ _ _ _ Hdim
    (fun i Hi => manhattan_term_stands w _ _ _ _ _ _ _ Hw (proj1 (H i Hi)) (proj2 (H i Hi)))
    HD HM Hclear) as Hsign.
  rewrite sum_scale, (score_difference _ axes) in Hsign by easy.
  clear - Hsign Hw. destruct Hsign; [left | right]; nra.
Qed.
