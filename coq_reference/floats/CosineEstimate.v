(** * The cosine distance, and a row's direction, in double-double *)

From KNN.floats Require Export AnchoredDot Directions.

(** ** The engine's code, with each rounding written out *)

(** The largest cell of the row lies between 2^-74 and 2^24 in size. *)
Definition WellScaled (axes : list nat) (x : point) : Prop :=
  (forall i, In i axes -> Rabs (x i) <= two 24) /\ exists i, In i axes /\ two (-74) <= Rabs (x i).

(** The anchor of a squared norm is four times a plain sum of the squares. *)
Definition SquaredNorm (axes : list nat) (x : point) (a : R * R) : Prop :=
  exists s, Folds Double Sum (fun i => x i * x i) axes s /\ AnchoredDot (fl (4 * s)) axes x x a.

Definition dot_anchor (a b : R * R) : R := fl (4 * fl (sqrt (fl (fst a * fst b)))).

Definition product_of_pairs (a b : R * R) : R * R :=
  let (square, square_low) := two_product (fst a) (fst b) in
  (square, fl (square_low + fl (fl (fst a * snd b) + fl (snd a * fst b)))).

Definition root_of_pair (a : R * R) : R * R :=
  let root := fl (sqrt (fst a)) in
  (root, fl (fl (fl (- root * root + fst a) + snd a) / fl (2 * root))).

Definition quotient_of_pairs (a b : R * R) : R * R :=
  let quotient := fl (fst a / fst b) in
  (quotient, fl (fl (fl (fl (- quotient * fst b + fst a) + snd a) - fl (quotient * snd b)) / fst b)).

(** [_cosine_distance]: 1 - product / sqrt (a b). *)
Definition cosine_estimate (product a b : R * R) : R * R :=
  let (cosine, cosine_low) := quotient_of_pairs product (root_of_pair (product_of_pairs a b)) in
  let (high, low) := two_sum 1 (- cosine) in
  two_sum high (fl (low - cosine_low)).

Definition inverse_of_pair (a : R * R) : R * R :=
  let f := fl (1 / fst a) in (f, fl (fl (fl (- f * fst a + 1) - fl (f * snd a)) * f)).

(** A cell [x] of a row, divided by the root of the row's squared norm [a]. *)
Definition unit_cell (a : R * R) (x : R) : R * R :=
  let (f, f_low) := inverse_of_pair (root_of_pair a) in
  let high := fl (x * f) in (high, fl (x * f_low + fl (x * f - high))).

(** The same for a cell [x + rest]. Here [cross] is a plain sum of each cell times its rest. *)
Definition unit_cell_with_rest (a : R * R) (cross x rest : R) : R * R :=
  let a := (fst a, fl (snd a + fl (2 * cross))) in
  let (high, low) := unit_cell a x in
  (high, fl (rest * fst (inverse_of_pair (root_of_pair a)) + low)).

(** ** Arithmetic in units of a scale [c] *)

Local Notation u := ROUNDOFF.

(** In units of [c], the low part is at most [k] in size, and the pair is within [e] of [s]. *)
Definition Splits (c s k e : R) (pair : R * R) : Prop :=
  exists high low, pair = (high * c, low * c) /\ Inside k low /\ Inside e (s - (high + low)).

Lemma splits_intro c s k e high low : 0 < c ->
  Inside (k * c) low -> Inside (e * c) (s * c - (high + low)) -> Splits c s k e (high, low).
Proof.
  intros Hc. replace high with (high / c * c) by (field; lra). replace low with (low / c * c) by (field; lra).
  generalize (high / c) (low / c). intros h l Hl He. exists h, l. split; [easy |].
  split; [clear He | clear Hl]; split; apply (Rmult_le_reg_r c); lra.
Qed.

Lemma product_inside a b x y : Inside a x -> Inside b y -> Inside (a * b) (x * y).
Proof.
  intros Hx%Rabs_le Hy%Rabs_le. apply Rabs_le_inv. rewrite Rabs_mult. apply Rmult_le_compat; auto with floats.
Qed.

Lemma fl_scaled t c y b : t = y * c -> two (-300) <= c -> Inside b y ->
  exists z, fl t = z * c /\ Inside (u * b + two (-300)) (z - y).
Proof.
  intros -> Hc Hy. assert (Hpos : 0 < c) by (numerals; lra). exists (fl (y * c) / c).
  assert (E : fl (y * c) = fl (y * c) / c * c) by (field; lra). split; [easy |].
  pose proof (fl_inside (y * c) (b * c) ltac:(clear - Hy Hpos; nra)) as H. rewrite E in H.
  split; apply (Rmult_le_reg_r c); constants; lra.
Qed.

Local Ltac linear := constants; lra.

(** Note that [x * y] is at most [a * b] in size. *)
Local Ltac times x a y b := pose proof (product_inside a b x y ltac:(linear) ltac:(linear)).

(** Find [y * c] under a rounding, where [y] is at most [b] in size, and call the result [z * c]. *)
Local Tactic Notation "rounds" constr(c) constr(y) constr(b) ident(z) :=
  let E := fresh in
  match goal with |- context [fl ?t] =>
    lazymatch t with context [rnd] => fail | _ => idtac end;
    assert (E : t = y * c) by (field; repeat split; linear);
    apply (fl_scaled t c y b) in E; [destruct E as (z & -> & ?) | easy || linear ..]
  end.

(** Dividing by a number near 1 changes little. *)
Lemma quotient_inside r b z : Inside 0.001 (r - 1) -> Inside b (z * r) -> Inside (1.002 * b) z.
Proof. intros. destruct (Rle_dec 0 z); nra. Qed.

Lemma quotient_exists r b t : Inside 0.001 (r - 1) -> Inside b t -> exists y, t = y * r /\ Inside (1.002 * b) y.
Proof.
  intros Hr Ht. exists (t / r). assert (E : t = t / r * r) by (field; lra).
  split; [easy |]. apply (quotient_inside r); [easy | now rewrite <- E].
Qed.

Lemma root_scaled c h : two (-150) <= c -> Inside (4.1 * u) (h - 1) ->
  exists r, fl (sqrt (h * (c * c))) = r * c /\ Inside (3.1 * u) (r - 1) /\ Inside (2.04 * u) (h - r * r).
Proof.
  intros Hc Hh. rewrite sqrt_mult_alt, sqrt_square by linear.
  assert (Hw : 1 - 2.06 * u <= sqrt h <= 1 + 2.06 * u).
  { rewrite <- (sqrt_square (1 - _)), <- (sqrt_square (1 + _)) by linear. split; apply sqrt_le_1_alt; linear. }
  pose proof (sqrt_sqrt h ltac:(linear)). set (w := sqrt h) in *. clearbody w.
  rounds c w 1.001 r. exists r. times (w - r) (1.01 * u) (w + r) 2.01. split; [easy | linear].
Qed.

Lemma product_scaled a b : two (-75) <= a -> two (-75) <= b -> two (-150) <= a * b.
Proof. numerals. nra. Qed.

Lemma square_scaled c : two (-150) <= c -> two (-300) <= c * c.
Proof. numerals. nra. Qed.

Lemma product_splits N M e a b : two (-150) <= N * M -> e <= two (-62) ->
  Splits (N * N) 1 (1.02 * u) e a -> Splits (M * M) 1 (1.02 * u) e b ->
  Splits (N * M * (N * M)) 1 (4 * u) (2.01 * e + 10 * u * u) (product_of_pairs a b) /\
  3.99 * (N * M) <= dot_anchor a b <= 4.01 * (N * M).
Proof.
  intros Hc He (h & l & -> & ? & ?) (h' & l' & -> & ? & ?). pose proof (square_scaled _ Hc).
  unfold product_of_pairs, two_product, dot_anchor. cbn [fst snd].
  times (h - 1) (1.03 * u) (h' - 1) (1.03 * u). times h 1.001 l' (1.02 * u). times l (1.02 * u) h' 1.001.
  times l (1.02 * u) l' (1.02 * u). times (1 - (h + l)) e (1 - (h' + l')) 0.01.
  rounds (N * M * (N * M)) (h * h') 1.001 square. split.
  - rounds (N * M * (N * M)) (h * h' - square) (1.01 * u) lost.
    rounds (N * M * (N * M)) (h * l') (1.03 * u) one. rounds (N * M * (N * M)) (l * h') (1.03 * u) other.
    rounds (N * M * (N * M)) (one + other) (2.1 * u) cross. rounds (N * M * (N * M)) (lost + cross) (3.2 * u) low.
    exists square, low. split; [easy | linear].
  - destruct (root_scaled (N * M) square) as (r & -> & ? & _); [easy | linear |].
    rounds (N * M) (4 * r) 4.01 anchor. times (anchor - 4) 0.01 (N * M) (N * M). lra.
Qed.

Lemma root_splits c e a : two (-150) <= c -> e <= two (-60) ->
  Splits (c * c) 1 (4 * u) e a -> Splits c 1 (3.1 * u) (0.51 * e + 13 * u * u) (root_of_pair a).
Proof.
  intros Hc He (h & l & -> & ? & ?). pose proof (square_scaled _ Hc). unfold root_of_pair. cbn [fst snd].
  rewrite (rnd_exact _ (2 * _)) by (rewrite double; apply holds_doubled, rnd_holds).
  destruct (root_scaled c h) as (r & -> & ? & ?); [easy | linear |].
  rounds (c * c) (h - r * r) (2.04 * u) rest. rounds (c * c) (rest + l) (6.1 * u) excess.
  destruct (quotient_exists r (3.06 * u) (excess / 2)) as (y & E & ?); [linear .. |].
  replace excess with (2 * (y * r)) in * by lra. clear E. rounds c y (3.07 * u) low.
  times (r - 1) (3.1 * u) (r - 1) (3.1 * u).
  pose proof (quotient_inside r (0.5 * e + 9 * u * u) (1 - r - y) ltac:(linear) ltac:(linear)).
  exists r, low. split; [easy | linear].
Qed.

Lemma quotient_splits c s e f a b : two (-150) <= c -> Inside 1 s -> e <= two (-60) -> f <= two (-60) ->
  Splits c s (1.02 * u) e a -> Splits c 1 (3.1 * u) f b ->
  Splits 1 s (5.5 * u) (e + 1.01 * f + 35 * u * u) (quotient_of_pairs a b).
Proof.
  intros Hc Hs He Hf (h & l & -> & ? & ?) (r & r_low & -> & ? & ?). unfold quotient_of_pairs. cbn [fst snd].
  destruct (quotient_exists r 1.001 h) as (y & -> & ?); [linear .. |].
  rounds 1 y 1.004 q. times (y - q) (1.01 * u) r 1.001. times q 1.01 r_low (3.1 * u).
  rounds c (y * r - q * r) (1.02 * u) rest. rounds c (rest + l) (2.1 * u) excess.
  rounds c (q * r_low) (3.2 * u) cross. rounds c (excess - cross) (5.4 * u) top.
  destruct (quotient_exists r (5.41 * u) top) as (z & -> & ?); [linear .. |].
  rounds 1 z (5.43 * u) low. times z (5.43 * u) (r - 1) (3.11 * u). times q 1.01 (1 - (r + r_low)) f.
  exists q, low. split; [easy | linear].
Qed.

Lemma inverse_splits c e a : 0 < c -> two (-150) <= / c -> e <= two (-60) ->
  Splits c 1 (3.1 * u) e a -> Splits (/ c) 1 (4.3 * u) (1.01 * e + 31 * u * u) (inverse_of_pair a).
Proof.
  intros Hc Hinv He (r & r_low & -> & ? & ?). unfold inverse_of_pair. cbn [fst snd].
  destruct (quotient_exists r 1 1) as (y & E & ?); [linear .. |].
  replace (1 / (r * c)) with (y * / c) by (rewrite E; field; split; linear).
  rounds (/ c) y 1.002 f. times (y - f) (1.01 * u) r 1.001. times f 1.01 r_low (3.1 * u).
  times f 1.01 (1 - (r + r_low)) e.
  rounds 1 (1 - f * r) (1.02 * u) rest. rounds 1 (f * r_low) (3.14 * u) cross.
  rounds 1 (rest - cross) (4.2 * u) top. times top (4.21 * u) (f - 1) (4.22 * u).
  rounds (/ c) (top * f) (4.22 * u) low. exists f, low. split; [easy | linear].
Qed.

(** ** Norms and dot products of scaled rows *)

(** A plain sum of terms of any sign and size. *)
Lemma folds_error t axes s : Few axes -> Folds Double Sum t axes s ->
  Inside (2 * dim axes * u * sum (fun i => Rabs (t i) + two (-1000)) axes) (s - sum t axes).
Proof.
  intros Hdim H. set (w := fun i => Rabs (t i) + two (-1000)).
  assert (Hw : forall a, Few a -> Inside (sum w a) (sum t a) /\ 0 <= dim a /\
                                  0 <= dim a * sum w a <= two 21 * sum w a).
  { intros a Ha. pose proof (dim_nonneg a).
    assert (Inside (sum w a) (sum t a)).
    { clear. induction a as [| i a]; cbn [total join]; [lra |].
      pose proof (abs_bounds (t i)). unfold w at 1 3. linear. }
    constants. nra. }
  assert (Hnil : forall s, Inside (2 * dim [] * u * sum w []) (s - sum t []) -> s = 0) by (cbn; intros; lra).
  induction H as [| i a s _ IH | a b s s' Ha%folds_holds IHa Hb%folds_holds IHb | a b s Hperm _ IH].
  - cbn. lra.
  - rewrite dim_cons in *. cbn [total join]. specialize (IH ltac:(lra)). destruct (Hw a) as (? & Hd & ?); [lra |].
    pose proof (abs_bounds (t i)). pose proof (Rmult_le_pos _ _ Hd (Rabs_pos (t i))).
    pose proof (fl_inside (t i + s) (Rabs (t i) + 1.5 * sum w a) ltac:(linear)).
    change (w i) with (Rabs (t i) + two (-1000)). linear.
  - rewrite !sum_app, dim_app in *. pose proof (dim_nonneg a). pose proof (dim_nonneg b).
    specialize (IHa ltac:(lra)). specialize (IHb ltac:(lra)). cbn [join].
    destruct (Hw a) as (? & _ & ?), (Hw b) as (? & _ & ?); try lra.
    assert (Hcases : forall a, a = [] \/ 1 <= dim a)
      by (intros [| i rest]; [now left | right; rewrite dim_cons; pose proof (dim_nonneg rest); lra]).
    destruct (Hcases a) as [-> | Hda].
    { rewrite (Hnil s IHa), (Rplus_0_l s'), rnd_exact, dim_nil by easy. cbn [total]. lra. }
    destruct (Hcases b) as [-> | Hdb].
    { rewrite (Hnil s' IHb), (Rplus_0_r s), rnd_exact, dim_nil by easy. cbn [total]. lra. }
    apply (Rmult_le_compat_r (sum w b)) in Hda; [| lra]. apply (Rmult_le_compat_r (sum w a)) in Hdb; [| lra].
    assert (Rabs (s + s') <= 2 * (sum w a + sum w b)) by (apply Rabs_le; linear).
    pose proof (rnd_relative Double (s + s') ltac:(auto with floats)) as ?%Rabs_le_inv. linear.
  - rewrite <- !(total_perm _ _ _ _ Hperm), <- (dim_perm _ _ Hperm) in *. now apply IH.
Qed.

Lemma dot_error_range axes : Few axes ->
  (64 + 8 * dim axes) * u * u <= dot_error (dim axes) <= two (-67).
Proof. pose proof (dim_nonneg axes). unfold dot_error. constants. nra. Qed.

Lemma cosine_error_is d : cosine_error d = 64 * dot_error d.
Proof. unfold cosine_error, dot_error. linear. Qed.

Lemma cosine_error_holds axes : Few axes -> Holds Double (cosine_error (dim axes)).
Proof.
  intros Hdim. pose proof (dim_nonneg axes) as Hd. unfold cosine_error, dim in *. rewrite INR_IZR_INZ in *.
  set (n := Z.of_nat _) in *. apply generic_format_FLT. exists (Float radix2 ((n + 16) * (n + 16)) (-102)); [| | easy].
  - unfold F2R. cbn [Fnum Fexp]. now rewrite mult_IZR, plus_IZR.
  - cbn [Fnum]. rewrite Z.abs_eq by apply Z.square_nonneg. apply lt_IZR. rewrite mult_IZR, plus_IZR, IZR_Zpower by easy.
    cbn [precision]. constants. nra.
Qed.

Lemma well_scaled_range axes x : Few axes -> WellScaled axes x -> two (-148) <= dot axes x x <= two 69.
Proof.
  intros Hdim (Htop & i & Hi & Hlarge). split.
  - apply Rle_trans with (2 := term_le_total Sum _ axes i (fun i => square_nonneg (x i)) Hi).
    rewrite <- abs_square. numerals. nra.
  - assert (H : forall i, In i axes -> x i * x i <= two 48) by (intros j Hj%Htop%Rabs_le_inv; numerals; nra).
    sum_up H axes. linear.
Qed.

Lemma norm_range axes x X : Few axes -> WellScaled axes x ->
  Inside (0.0001 * dot axes x x) (dot axes X X - dot axes x x) ->
  two (-75) <= norm2 axes X <= two 35 /\ norm2 axes x <= 1.0001 * norm2 axes X.
Proof.
  intros Hdim Hx H. pose proof (well_scaled_range _ _ Hdim Hx). pose proof (norm2_nonneg axes X) as HN.
  rewrite <- (norm2_square axes X) in H. split; [| apply root_le; linear].
  assert (Hsquare : two (-150) <= norm2 axes X * norm2 axes X <= two 70) by linear. clear - Hsquare HN. numerals. nra.
Qed.

Lemma sum_inside f g axes : (forall i, In i axes -> Inside (g i) (f i)) -> Inside (sum g axes) (sum f axes).
Proof.
  intros H. apply Rabs_le_inv, (Rle_trans _ _ _ (abs_sum_le _ _)), total_le. intros i Hi%H. now apply Rabs_le.
Qed.

(** Underflow in the scaling hardly moves a dot product. *)
Lemma scaled_dot axes v w e f : Few axes -> (forall i, Holds Double (v i)) -> (forall i, Holds Double (w i)) ->
  (forall i, In i axes -> Rabs (scaled e v i) <= two 24) ->
  (forall i, In i axes -> Rabs (scaled f w i) <= two 24) ->
  Inside (two (-400)) (sum (fun i => v i * two e * (w i * two f)) axes - dot axes (scaled e v) (scaled f w)).
Proof.
  intros Hdim Hv Hw Hx Hq.
  assert (H := sum_inside (fun i => v i * two e * (w i * two f) + -1 * (scaled e v i * scaled f w i)) (fun _ => two (-430)) axes).
  rewrite sum_add, sum_scale, sum_const in H. lapply H; [linear | clear H]. intros i Hi.
  pose proof (Rabs_le_inv _ _ (Hx i Hi)). pose proof (Rabs_le_inv _ _ (Hq i Hi)).
  pose proof (Rabs_le_inv _ _ (scaled_near e v i (Hv i))). pose proof (Rabs_le_inv _ _ (scaled_near f w i (Hw i))).
  times (scaled e v i - v i * two e) (two (-500)) (scaled f w i) (two 24).
  times (scaled f w i - w i * two f) (two (-500)) (v i * two e) (two 25). linear.
Qed.

Lemma dot_parts axes x q anchor c high low : Few axes -> Holds Double anchor -> two (-150) <= c ->
  3.99 * c <= anchor <= 4.01 * c -> norm2 axes x * norm2 axes q <= 1.001 * c ->
  AnchoredDot anchor axes x q (high, low) ->
  Inside (1.01 * u * c) low /\ Inside (4.01 * dot_error (dim axes) * c) (dot axes x q - (high + low)).
Proof.
  intros Hdim HA Hc Hanchor Hnorms H. pose proof (dot_error_range _ Hdim). pose proof (dim_nonneg axes).
  apply anchored_dot_sound in H as (_ & E & H%Rabs_le_inv); [| easy || linear ..].
  pose proof (cauchy_schwarz axes x q) as ?%Rabs_le_inv. set (error := dot_error _) in *.
  times error error anchor (4.01 * c). times error (two (-67)) c c.
  pose proof (fl_inside (high + low) (1.002 * c) ltac:(linear)) as Hlow. rewrite <- E in Hlow. clear E. linear.
Qed.

Lemma norm_parts axes x c high low : Few axes -> WellScaled axes x -> SquaredNorm axes x (high, low) ->
  Inside (0.0001 * dot axes x x) (c - dot axes x x) ->
  Inside (1.01 * u * c) low /\ Inside (4.01 * dot_error (dim axes) * c) (dot axes x x - (high + low)).
Proof.
  intros Hdim Hx (s & Hs%folds_error & H) Hc; [| easy]. pose proof (well_scaled_range _ _ Hdim Hx).
  rewrite sum_add, sum_const, (total_ext _ _ _ _ (fun i => Rabs_pos_eq _ (square_nonneg (x i)))) in Hs.
  pose proof (dim_nonneg axes). times (dim axes) (two 21) (dot axes x x + dim axes * two (-1000)) (2 * dot axes x x).
  apply dot_parts with (anchor := fl (4 * s)); auto with floats; [linear | | rewrite norm2_square; lra].
  destruct (rnd_between Double (4 * s)); linear.
Qed.

Lemma norm_splits axes v e a : let N := norm2 axes (fun i => v i * two e) in
  Few axes -> (forall i, Holds Double (v i)) -> WellScaled axes (scaled e v) -> SquaredNorm axes (scaled e v) a ->
  two (-75) <= N <= two 35 /\ norm2 axes (scaled e v) <= 1.0001 * N /\
  Splits (N * N) 1 (1.02 * u) (4.01 * dot_error (dim axes) + u * u) a.
Proof.
  intros N Hdim Hv Hx Ha. pose proof (scaled_dot axes v v e e Hdim Hv Hv (proj1 Hx) (proj1 Hx)) as Hnear.
  pose proof (well_scaled_range _ _ Hdim Hx).
  destruct (norm_range axes _ (fun i => v i * two e) Hdim Hx); [linear |]. do 2 (split; [easy |]).
  rewrite <- (norm2_square axes (fun i => v i * two e)) in Hnear. fold N in Hnear. destruct a as [high low].
  apply (norm_parts _ _ (N * N)) in Ha; [| easy || linear ..]. apply splits_intro; linear.
Qed.

(** ** The distance *)

(** Over any other axes, a row is no longer than over those that it stores. *)
Lemma norm2_elsewhere stored axes x : NoDup axes -> (forall i, In i axes -> In i stored \/ x i = 0) ->
  norm2 axes x <= norm2 stored x.
Proof.
  intros Hdistinct H. apply sqrt_le_1_alt. revert stored H.
  induction Hdistinct as [| i axes Hnew _ IH]; intros stored H.
  { apply total_nonneg. intros i. apply square_nonneg. }
  destruct (H i (in_eq _ _)) as [(a & b & ->)%in_split | E].
  - rewrite <- (total_perm _ _ _ _ (Permutation_middle a b i)). apply Rplus_le_compat_l, IH.
    intros j Hj. destruct (H j (in_cons _ _ _ Hj)) as [[-> | ?]%in_elt_inv | ?]; tauto.
  - cbn [total join]. rewrite E, Rmult_0_l, Rplus_0_l. apply IH. intros j Hj. apply H. now right.
Qed.

Lemma dot_error_grows axes more : dim axes <= dim more -> dot_error (dim axes) <= dot_error (dim more).
Proof. pose proof (dim_nonneg axes). unfold dot_error. numerals. nra. Qed.

Lemma splits_weaken c s k e f pair : Splits c s k e pair -> e <= f -> Splits c s k f pair.
Proof. intros (high & low & ? & ? & ?) ?. exists high, low. repeat split; easy || lra. Qed.

(** The cosine distance of two rows of doubles is within three quarters of [cosine_error] of the
    estimate that is made from their scaled cells. The row stores the axes [own], the query stores
    [axes], and neither has more than [longest]. For dense rows the three are the same. *)
Theorem cosine_estimate_sound : forall own axes longest v w e f a b product,
  let x := scaled e v in let q := scaled f w in
  Few longest -> dim own <= dim longest -> dim axes <= dim longest ->
  NoDup axes -> (forall i, In i axes -> In i own \/ v i = 0) ->
  (forall i, Holds Double (v i)) -> (forall i, Holds Double (w i)) ->
  WellScaled own x -> WellScaled axes q -> SquaredNorm own x a -> SquaredNorm axes q b ->
  AnchoredDot (dot_anchor a b) axes x q product ->
  Estimates (1 - dot axes v w / (norm2 own v * norm2 axes w))
    (cosine_estimate product a b, cosine_error (dim longest)).
Proof.
  intros * Hlongest Hown Haxes Hdistinct Hzero Hv Hw Hx Hq Ha Hb Hproduct. subst x q.
  assert (Few own /\ Few axes) as [Hfew Hdim] by lra. apply dot_error_grows in Hown, Haxes.
  assert (Hscaled : forall i, In i axes -> In i own \/ scaled e v i = 0).
  { intros i [? | E]%Hzero; [now left | right]. unfold scaled. now rewrite E, Rmult_0_l, rnd_0. }
  apply norm_splits in Ha as (HN & HxN & Ha), Hb as (HM & HqM & Hb); try easy.
  apply (Rle_trans _ _ _ (norm2_elsewhere _ _ _ Hdistinct Hscaled)) in HxN.
  apply splits_weaken with (f := 4.01 * dot_error (dim longest) + u * u) in Ha, Hb; [| lra ..].
  assert (Htop : forall i, In i axes -> Rabs (scaled e v i) <= two 24).
  { intros i [? | ->]%Hscaled; [now apply Hx | rewrite Rabs_R0; apply bpow_ge_0]. }
  pose proof (scaled_dot axes v w e f Hdim Hv Hw Htop (proj1 Hq)) as Hnear.
  assert (Hcos : Rabs (sum (fun i => v i * two e * (w i * two f)) axes)
                 <= norm2 own (fun i => v i * two e) * norm2 axes (fun i => w i * two f)).
  { apply (Rle_trans _ _ _ (cauchy_schwarz axes (fun i => v i * two e) (fun i => w i * two f))).
    apply Rmult_le_compat_r, norm2_elsewhere; [apply norm2_nonneg | easy |].
    intros i [? | ->]%Hzero; [now left | right; ring]. }
  apply Rabs_le_inv in Hcos. clear Hzero Hscaled Htop.
  set (s := dot axes v w / _). pose proof (product_scaled _ _ (proj1 HN) (proj1 HM)) as Hc.
  replace (sum (fun i => v i * two e * (w i * two f)) axes)
    with (s * (norm2 own (fun i => v i * two e) * norm2 axes (fun i => w i * two f))) in Hnear, Hcos.
  2: { rewrite dot_scale. rewrite !norm2_scale in *. subst s. field. split; intros E; rewrite E in *; linear. }
  set (N := norm2 own (fun i => v i * two e)) in *. set (M := norm2 axes (fun i => w i * two f)) in *. clearbody s N M.
  assert (Hs : Inside 1 s) by (split; apply (Rmult_le_reg_r (N * M)); linear).
  pose proof (Rmult_le_compat _ _ _ _ (norm2_nonneg _ _) (norm2_nonneg _ _) HxN HqM).
  pose proof (dot_error_range _ Hlongest) as Herror. pose proof (dim_nonneg longest).
  apply (Rmult_le_compat_r (N * M)) in Haxes; [| linear].
  apply (product_splits N M _ a b Hc) in Hb as [Hsquare Hanchor]; [| linear | easy].
  apply root_splits in Hsquare; [| easy | linear]. destruct product as [h l].
  apply (dot_parts _ _ _ _ (N * M)) in Hproduct; [| easy || apply rnd_holds || linear ..].
  apply (quotient_splits _ s (4.01 * dot_error (dim longest) + u * u) _ (h, l)) in Hsquare;
    [| easy || linear || (apply splits_intro; linear) ..].
  unfold cosine_estimate. assert (Hcosine : Holds Double (fst (quotient_of_pairs (h, l) (root_of_pair (product_of_pairs a b)))))
    by apply rnd_holds.
  destruct Hsquare as (cosine & cosine_low & E & Hlow & Hcosine_error). rewrite E, !Rmult_1_r in *.
  assert (Holds Double 1) by now apply (holds_two Double 0). cbn [fst] in Hcosine.
  rewrite !two_sum_exact by auto with floats. set (low := fl (_ - cosine_low)). set (high := fl (1 + _)).
  unfold Estimates. replace (fl (high + low) + lost (high + low)) with (high + low) by (unfold lost; ring).
  repeat split; [subst high low; auto with floats | now apply cosine_error_holds |].
  pose proof (fl_inside (1 + - cosine) 2.01 ltac:(linear)).
  pose proof (fl_inside (lost (1 + - cosine) - cosine_low) (7.6 * u) ltac:(unfold lost; linear)).
  rewrite cosine_error_is. apply Rabs_le. subst high low. unfold lost in *. linear.
Qed.

(** ** The direction *)

Lemma inverse_root_splits N e a : two (-75) <= N <= two 35 -> e <= two (-60) -> Splits (N * N) 1 (4 * u) e a ->
  Splits (/ N) 1 (4.3 * u) (1.01 * (0.51 * e + 13 * u * u) + 31 * u * u) (inverse_of_pair (root_of_pair a)).
Proof.
  intros HN He H. apply inverse_splits; [linear | | linear | apply root_splits; easy || linear].
  numerals. apply Rinv_le; lra.
Qed.

(** The cell is [y] in units of the norm. *)
Lemma unit_cell_splits N e a y : 0 < N -> e <= two (-60) -> Inside 1.001 y ->
  Splits (/ N) 1 (4.3 * u) e (inverse_of_pair (root_of_pair a)) ->
  Splits 1 y (5.4 * u) (1.001 * e + 7 * u * u) (unit_cell a (y * N)).
Proof.
  intros HN He Hy (f & f_low & E & ? & ?). unfold unit_cell. rewrite E. clear E.
  times y 1.001 f 1.001. times y 1.001 f_low (4.3 * u). times y 1.001 (1 - (f + f_low)) e.
  rounds 1 (y * f) 1.003 high. rounds 1 (y * f - high) (1.01 * u) lost.
  rounds 1 (y * f_low + lost) (5.35 * u) low. exists high, low. split; [easy | linear].
Qed.

Lemma in_units N x b : 0 < N -> Rabs x <= b * N -> exists y, x = y * N /\ Inside b y.
Proof.
  intros HN H%Rabs_le_inv. exists (x / N). assert (E : x = x / N * N) by (field; lra).
  split; [easy |]. split; apply (Rmult_le_reg_r N); lra.
Qed.

(** Each cell of a row of doubles, divided by the row's norm, is within [cosine_error] of the two
    doubles that are made from the scaled cell. *)
Theorem unit_double_double_near : forall axes v e a i high low, let x := scaled e v in
  Few axes -> (forall i, Holds Double (v i)) -> WellScaled axes x -> SquaredNorm axes x a ->
  In i axes -> unit_cell a (x i) = (high, low) ->
  Rabs (v i / norm2 axes v - (high + low)) <= cosine_error (dim axes).
Proof.
  intros * Hdim Hv Hx Ha Hi E. subst x. apply norm_splits in Ha as (HN & HxN & Ha); try easy.
  rewrite (direction_scale axes v e) by linear. set (N := norm2 axes (fun i => v i * two e)) in *. clearbody N.
  pose proof (dot_error_range _ Hdim). pose proof (dim_nonneg axes).
  pose proof (term_le_norm2 axes (scaled e v) i Hi). pose proof (scaled_near e v i (Hv i)) as Hnear.
  destruct (in_units N (scaled e v i) 1.001) as (y & Ey & Hy); [linear .. |].
  destruct (in_units N (scaled e v i - v i * two e) (u * u)) as (z & Ez & Hz); [linear .. |].
  replace (v i * two e) with ((y - z) * N) by lra. replace (_ / N) with (y - z) by (field; linear).
  assert (Hwide : Splits (N * N) 1 (4 * u) (4.01 * dot_error (dim axes) + u * u) a).
  { destruct Ha as (h & l & -> & ? & ?). exists h, l. split; [easy | linear]. }
  apply inverse_root_splits, (unit_cell_splits _ _ _ y) in Hwide as (h & l & E' & _ & ?); [| easy || linear ..].
  rewrite <- Ey, E in E'. injection E' as -> ->. rewrite cosine_error_is. apply Rabs_le. linear.
Qed.

(** One axis of a row with rests, where [V] and [Rest] are scaled with no rounding. *)
Lemma rest_axis x r V Rest : Rabs x <= two 24 -> Rabs Rest <= u * Rabs V ->
  Rabs (x - V) <= two (-1074) -> Rabs (r - Rest) <= two (-1074) ->
  Rabs r <= u * Rabs x + two (-500) /\ Rabs (x * r) <= u * (x * x) + two (-430) /\
  Inside (u * u * (x * x) + two (-430)) ((V + Rest) * (V + Rest) + -1 * (x * x) + -2 * (x * r)).
Proof.
  intros Htop HRest Hx%near_bounds Hr%near_bounds. assert (Hsize : Rabs r <= u * Rabs x + two (-500)) by linear.
  pose proof (abs_bounds x). pose proof (abs_bounds r). pose proof (abs_square x).
  times (Rabs x) (Rabs x) (Rabs r) (u * Rabs x + two (-500)).
  times r (u * Rabs x + two (-500)) r (u * Rabs x + two (-500)).
  times (V + Rest - (x + r)) (two (-500)) (V + Rest + (x + r)) (two 26).
  rewrite Rabs_mult. linear.
Qed.

(** The same bound holds for a row whose cells are each a double and a rest of at most u times it. *)
Theorem unit_with_rests_near : forall axes v rest e a cross i high low,
  let x := scaled e v in let r := scaled e rest in
  Few axes -> (forall i, Holds Double (v i) /\ Holds Double (rest i) /\ Rabs (rest i) <= u * Rabs (v i)) ->
  WellScaled axes x -> SquaredNorm axes x a -> Folds Double Sum (fun i => x i * r i) axes cross ->
  In i axes -> unit_cell_with_rest a cross (x i) (r i) = (high, low) ->
  Rabs ((v i + rest i) / norm2 axes (fun i => v i + rest i) - (high + low)) <= cosine_error (dim axes).
Proof.
  intros * Hdim Hv Hx Ha Hcross%folds_error Hi E; [| easy]. set (X := fun i => (v i + rest i) * two e).
  assert (Haxis : forall i, In i axes -> Rabs (x i + r i - X i) <= two (-500) /\
    Rabs (r i) <= u * Rabs (x i) + two (-500) /\ Rabs (x i * r i) <= u * (x i * x i) + two (-430) /\
    Inside (u * u * (x i * x i) + two (-430)) (X i * X i + -1 * (x i * x i) + -2 * (x i * r i))).
  { intros j Hj%Hx. destruct (Hv j) as (Hvj%(scaled_near e) & Hrj%(scaled_near e) & Hsize).
    unfold X. rewrite (Rmult_plus_distr_r (v j)). split; [| apply rest_axis; try easy].
    - apply Rabs_le_inv in Hvj, Hrj. apply Rabs_le. unfold x, r. linear.
    - rewrite !Rabs_mult, <- Rmult_assoc. apply Rmult_le_compat_r; auto with floats. }
  pose proof (fun i Hi => proj1 (proj2 (proj2 (Haxis i Hi)))) as Hsizes. sum_up Hsizes axes.
  pose proof (sum_inside _ _ axes (fun i Hi => proj2 (proj2 (proj2 (Haxis i Hi))))) as Hnorm.
  rewrite !sum_add, !sum_const, !sum_scale in Hnorm. rewrite sum_add, sum_const in Hcross.
  pose proof (dot_inside x r axes). pose proof (well_scaled_range _ _ Hdim Hx).
  pose proof (dot_error_range _ Hdim). pose proof (dim_nonneg axes).
  destruct (norm_range axes x X Hdim Hx) as [HN HxN]; [linear |].
  rewrite (direction_scale axes (fun i => v i + rest i) e) by (fold X; linear). fold X. change (_ * two e) with (X i).
  rewrite <- (norm2_square axes X) in Hnorm. set (N := norm2 axes X) in *.
  destruct (Haxis i Hi) as (Hnear & Hrest & _). clear Haxis Hv. clearbody N X x r.
  (* The squared norm, with the rests in its low part. *)
  destruct a as [h l]. apply (norm_parts _ _ (N * N)) in Ha; [| easy || linear ..].
  times (dim axes) (dim axes) (sum (fun i => Rabs (x i * r i)) axes + dim axes * two (-1000)) (1.01 * u * (N * N)).
  times (dim axes) (two 21) (N * N) (N * N).
  pose proof (fl_inside (2 * cross) (2.1 * u * (N * N)) ltac:(linear)).
  pose proof (fl_inside (l + fl (2 * cross)) (3.2 * u * (N * N)) ltac:(linear)).
  assert (Hsplit : Splits (N * N) 1 (4 * u) (4.01 * dot_error (dim axes) + (5 * dim axes + 7) * u * u)
                     (h, fl (l + fl (2 * cross)))) by (apply splits_intro; linear).
  unfold unit_cell_with_rest in E. cbn [fst snd] in E. set (a := (h, _)) in *. clearbody a.
  pose proof (term_le_norm2 axes x i Hi) as Hcell. pose proof (dot_error_range _ Hdim) as Herror.
  pose proof (dim_nonneg axes) as Hd. clear - Hdim Hd Herror Hcell HN HxN Hnear Hrest Hsplit E.
  (* The cell. *)
  destruct (in_units N (x i) 1.001) as (y & Ey & Hy); [linear .. |].
  destruct (in_units N (r i) (1.01 * u)) as (t & Et & Ht); [linear .. |].
  destruct (in_units N (x i + r i - X i) (u * u)) as (z & Ez & Hz); [linear .. |].
  replace (X i) with ((y + t - z) * N) by lra. replace (_ / N) with (y + t - z) by (field; linear).
  apply inverse_root_splits in Hsplit; [| easy || linear ..]. pose proof Hsplit as (f & f_low & Ef & ? & ?).
  apply (unit_cell_splits _ _ _ y) in Hsplit as (h & l & E' & ? & ?); [| easy || linear ..].
  rewrite Ey, Et, E', Ef in E. injection E as <- <-. times t (1.01 * u) (f - 1) (4.4 * u).
  rounds 1 (t * f + l) (6.5 * u) low. rewrite cosine_error_is. apply Rabs_le. linear.
Qed.
