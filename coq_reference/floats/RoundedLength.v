(** * Rounding a length, from an estimate of its score *)

From Flocq Require Import Plus_error Div_sqrt_error.
From KNN.floats Require Export Comparison Adjacent.

(** ** [_round_lengths] of [exact/sort.py], with each rounding written out *)

(** A score is a length to the power 1 or 2. *)
Inductive power := First | Second.

Definition length_of (p : power) (s : R) : R := match p with First => s | Second => sqrt s end.

(** A double near the length, and by how much the score exceeds the score of that double. *)
Definition near_and_excess (p : power) (high low : R) : R * R :=
  match p with
  | First => (high, low)
  | Second => let near := fl (sqrt high) in (near, fl (fl (- near * near + high) + low))
  end.

Local Instance doubles_valid : Valid_exp (FLT_exp (lowest Double) (precision Double)).
Proof. typeclasses eauto. Qed.

Lemma spacing_below_next a t : Holds Double a -> 0 <= t < double_above a -> spacing t <= spacing a.
Proof.
  intros Ha [Ht Hlt]. rewrite <- (ulp_DN radix2 _ t Ht).
  destruct (round_DN_pt radix2 (FLT_exp (lowest Double) (precision Double)) t) as (Hdown & ? & Hmost).
  apply ulp_le_pos; try typeclasses eauto; [apply Hmost; [apply (holds_0 Double) | easy] |].
  apply Rnot_lt_le. intros Hless%(succ_le_lt radix2 _ _ _ Ha Hdown). lra.
Qed.

(** A number within nearly half a spacing of [t] lies between the neighbours of [t] rounded. *)
Lemma between_neighbours t y : two (-950) <= t -> Rabs (y - t) <= 0.49 * spacing t ->
  double_below (fl t) < y < double_above (fl t).
Proof.
  intros Ht Hy%Rabs_le_inv. pose proof (rnd_holds Double t) as Hn.
  assert (Hlarge : two (-950) <= fl t) by now apply rnd_above; [apply holds_two |].
  assert (Hnearest : forall g, Holds Double g -> Rabs (fl t - t) <= Rabs (g - t))
    by (apply round_N_pt; typeclasses eauto).
  set (n := fl t) in *. clearbody n.
  destruct (gap_below n Hn) as (Hp & Hgap); [numerals; lra |].
  pose proof (spacing_range n ltac:(numerals; lra)) as Hspacing.
  pose proof (Hnearest _ Hp) as Hleft.
  pose proof (Hnearest _ (generic_format_succ _ _ _ Hn)) as Hright.
  pose proof (spacing_below_next n t Hn) as Habove. pose proof (spacing_below_next _ t Hp) as Hbelow.
  rewrite succ_pred in Hbelow by easy || typeclasses eauto.
  assert (E : double_below n + spacing (double_below n) = n)
    by (apply pred_plus_ulp; [typeclasses eauto | numerals; lra | easy]).
  rewrite succ_eq_pos in * by (numerals; lra). clear Hnearest Hp Hn.
  set (p := double_below n) in *. set (gap := spacing) in *. clearbody p gap.
  assert (0 < n - p /\ 0 < gap n /\ 0 < t) as (? & ? & ?) by (constants; lra).
  assert ((p + n) / 2 <= t <= n + gap n / 2) by (clear Ht Hlarge Hgap Hspacing Habove Hbelow; by_cases).
  clear Hleft Hright. specialize (Habove ltac:(lra)).
  destruct (Rlt_dec t n); [specialize (Hbelow ltac:(lra)) | clear Hbelow; constants]; lra.
Qed.

Lemma root_large high : two (-900) <= high -> two (-450) <= sqrt high.
Proof. intros. rewrite <- (sqrt_bpow radix2 (-450)). now apply sqrt_le_1_alt. Qed.

Lemma large_multiple e x : Holds Double x -> two (e + 52) <= x -> Multiple e x.
Proof.
  intros Hx H. apply (ex_shift _ _ _ _ Hx). assert (e + 53 <= mag radix2 x)%Z.
  { apply mag_ge_bpow. replace (e + 53 - 1)%Z with (e + 52)%Z by lia. apply (Rle_trans _ _ _ H), Rle_abs. }
  unfold cexp, FLT_exp. cbn [precision]. lia.
Qed.

(** What is left of a double after taking away the square of its rounded root is a double. *)
Lemma remainder_holds high : Holds Double high -> two (-900) <= high ->
  Holds Double (- fl (sqrt high) * fl (sqrt high) + high).
Proof.
  intros Hhigh Hlarge. pose proof (root_large _ Hlarge) as Hroot.
  assert (G : Multiple (-502) (fl (sqrt high))).
  { apply large_multiple; [apply rnd_holds | now apply rnd_above; [apply holds_two |]]. }
  destruct (multiple_not_tiny (-1004) (- fl (sqrt high) * fl (sqrt high) + high)) as [-> | Hsize].
  - apply multiple_plus; [apply (multiple_mult (-502) (-502)); auto with floats zarith |].
    apply large_multiple; [easy | now apply Rle_trans with (2 := Hlarge), bpow_le].
  - apply holds_0.
  - apply generic_format_FLT_FLX; [now apply Rle_trans with (2 := Hsize), bpow_le |].
    replace (_ + high) with (high - Rsqr (fl (sqrt high))) by (unfold Rsqr; ring).
    unfold rnd. rewrite round_FLT_FLX.
    + apply sqrt_error_FLX_N; try easy. now apply generic_format_FLX_FLT in Hhigh.
    + rewrite Rabs_pos_eq by apply sqrt_pos. now apply Rle_trans with (2 := Hroot), bpow_le.
Qed.

(** Doubles are not much farther apart, relatively, at a number than at its root. *)
Lemma spacing_of_root high : two (-900) <= high -> spacing high <= 1.7 * spacing (sqrt high) * sqrt high.
Proof.
  intros Hlarge. pose proof (root_large _ Hlarge) as Hroot.
  pose proof (sqrt_sqrt high ltac:(numerals; lra)) as E. set (t := sqrt high) in *. clearbody t.
  assert (Hpos : 0 < t) by (numerals; lra). assert (Hhigh : 0 < high) by (numerals; lra).
  pose proof (bpow_mag_gt radix2 t) as Htop. rewrite Rabs_pos_eq in Htop by lra.
  assert (-449 <= mag radix2 t)%Z by (apply mag_ge_bpow; now rewrite Rabs_pos_eq by lra).
  set (e := mag radix2 t : Z) in *.
  assert (Et : spacing t = two e * two (-53)).
  { rewrite ulp_neq_0, <- bpow_plus by lra. f_equal. unfold cexp, FLT_exp. cbn [lowest precision]. fold e. lia. }
  assert (Hmost : spacing high <= two e * two e * two (-53)).
  { assert (mag radix2 high <= e + e)%Z.
    { apply mag_le_bpow; [lra |]. rewrite Rabs_pos_eq, bpow_plus by lra. clear - E Htop Hpos. nra. }
    rewrite ulp_neq_0, <- !bpow_plus by lra. apply bpow_le. unfold cexp, FLT_exp. cbn [lowest precision]. lia. }
  destruct (spacing_range high) as [_ Hrelative]; [numerals; lra |].
  rewrite Et. set (P := two e) in *. set (g := spacing high) in *. clearbody P g. clear Hlarge Hroot Et.
  assert (t * t <= 0.8 * P * t \/ P * P <= 1.25 * P * t) as [? | ?]
    by (clear - Hpos Htop; destruct (Rle_dec t (0.8 * P)); [left | right]; nra).
  all: pose proof (square_nonneg P); constants; lra.
Qed.

(** [y] has the sign of [excess]. *)
Definition SignOf (excess y : R) : Prop :=
  (0 < excess -> 0 < y) /\ (excess < 0 -> y < 0) /\ (excess = 0 -> y = 0).

Lemma excess_sign t y error : Multiple (lowest Double) t ->
  Rabs (y - t) <= 3 / 4 * error -> error < Rabs (fl t) \/ error = 0 -> SignOf (fl t) y.
Proof.
  intros Ht%rnd_relative Hy Hclear. unfold SignOf. numerals. repeat split; intros; by_cases.
Qed.

(** If the excess is larger than the error bound, or the estimate is exact, then the sign of the
    excess tells whether the true length is [near], or lies just above it, or just below it. *)
Theorem rounded_length_sound : forall p s high low error near excess,
  0 <= s -> Estimates s (high, low, error) -> error <= fl (ROUNDING_ERROR * high) -> ROUNDING_FLOOR <= high ->
  near_and_excess p high low = (near, excess) -> error < Rabs excess \/ error = 0 ->
  (0 < excess -> near < length_of p s < double_above near) /\
  (excess < 0 -> double_below near < length_of p s < near) /\
  (excess = 0 -> length_of p s = near).
Proof.
  unfold ROUNDING_ERROR, ROUNDING_FLOOR.
  intros * Hs H Hsmall Hlarge Enear Hclear. destruct (estimate_parts _ _ _ _ Hs H) as (Hhigh & He & _ & Hlow).
  destruct H as (Dlow & _ & E & Herror). rewrite (Rabs_pos_eq high) in Hlow by (numerals; lra).
  assert (Hbound : error <= two (-59) * high)
    by (destruct (rnd_between Double (two (-60) * high)); numerals; lra).
  clear Hsmall. apply Rabs_le_inv in Hlow. pose proof (Rabs_le_inv _ _ Herror) as Hinside.
  enough (double_below near < length_of p s < double_above near /\ SignOf excess (length_of p s - near))
    by (unfold SignOf in *; clear - H; lra).
  destruct p; injection Enear as <- <-; cbn [length_of]; split.
  - rewrite E. apply between_neighbours; [constants; lra |].
    destruct (spacing_range (high + low)); clear Hclear; constants; lra.
  - rewrite <- (rnd_exact _ low Dlow) in Hclear |- *. apply excess_sign with error; auto with floats.
    now replace (s - high - low) with (s - (high + low)) by ring.
  - pose proof (root_large _ Hlarge) as Hroot. apply between_neighbours; [numerals; lra |]. clear Hclear.
    assert (Hhalf : Rabs (fl (high + low) - (high + low)) <= / 2 * spacing (fl (high + low)))
      by (apply error_le_half_ulp_round; typeclasses eauto).
    rewrite <- E in Hhalf. apply Rabs_le_inv in Hhalf.
    pose proof (spacing_of_root _ Hlarge) as Hspacing. destruct (spacing_range high) as [Hleast _]; [numerals; lra |].
    pose proof (sqrt_sqrt high ltac:(numerals; lra)) as Et. pose proof (sqrt_sqrt s Hs) as Ey. pose proof (sqrt_pos s) as Hy.
    set (t := sqrt high) in *. set (y := sqrt s) in *. set (gap := spacing) in *. clearbody t y gap.
    assert (Ht : 0 < t) by (numerals; lra).
    assert (Hsquares : Rabs ((y - t) * (y + t)) <= 0.9 * gap t * t) by (apply Rabs_le; constants; lra).
    assert (Hclose : 0.81 * (t * t) <= y * y) by (constants; lra).
    assert (Hsum : 1.9 * t <= y + t) by (clear - Hclose Ht Hy; nra).
    rewrite Rabs_mult, (Rabs_pos_eq (y + t)) in Hsquares by lra.
    pose proof (Rabs_pos (y - t)) as Hgap. apply Rmult_le_reg_r with t; [easy |].
    pose proof (Rmult_le_compat_l _ _ _ Hgap Hsum). pose proof (Rmult_le_pos _ t Hgap). lra.
  - pose proof (remainder_holds _ Hhigh Hlarge) as Hrest. rewrite (rnd_exact _ _ Hrest) in *.
    assert (Hnear : two (-450) <= fl (sqrt high)) by now apply rnd_above, root_large; [apply holds_two |].
    set (n := fl (sqrt high)) in *. apply (excess_sign _ (s - n * n)) in Hclear; auto with floats.
    + pose proof (sqrt_sqrt s Hs) as Ey. pose proof (sqrt_pos s) as Hy. assert (Hn : 0 < n) by (numerals; lra).
      destruct Hclear as (Hup & Hdown & Hsame).
      repeat split; [intros H%Hup | intros H%Hdown | intros H%Hsame]; clear - H Ey Hy Hn; nra.
    + now replace (s - n * n - _) with (s - (high + low)) by ring.
Qed.
