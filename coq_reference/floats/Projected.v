(** * Step 5, for wide points: projecting them before they are quantized

    If a matrix P lengthens no vector, then x·q - Px·Pq is a positive semidefinite form. So by the
    Cauchy-Schwarz inequality it is at most rest(x) rest(q), where rest(x)² = ‖x‖² - ‖Px‖². With
    the rest as one more coordinate, projecting keeps each norm and lowers no dot product. *)

From KNN.floats Require Export Quantized.

(** A matrix [P] has a row [P j] for each [j] in [rows], with an entry for each of the [axes]. *)
Definition Projectable (axes rows : list nat) : Prop := dim axes <= PROJECTED_WIDTH /\ dim rows <= 512.

Definition image (axes : list nat) (P : nat -> point) (v : point) : point := fun j => dot axes (P j) v.

Definition Contracts (axes rows : list nat) (P : nat -> point) : Prop :=
  forall v, dot rows (image axes P v) (image axes P v) <= dot axes v v.

(** A dot product in doubles, in any order, fused or not. *)
Definition HasDot (axes : list nat) (a b : point) (s : R) : Prop :=
  Folds Double Sum (fun i => a i * b i) axes s.

Definition rest_of (size kept : R) : R := fl (sqrt (Rmax (fl (fl (PROJECTED_ROOM * size) - kept)) 0)).

(** [project]: [Y] is the image of [X], with the rest as its coordinate [extra]. *)
Definition Projects (axes rows : list nat) (extra : nat) (P : nat -> point) (X Y : point) : Prop :=
  Doubles Y /\ (forall j, In j rows -> HasDot axes (P j) X (Y j)) /\
  exists size kept, HasDot axes X X size /\ HasDot rows Y Y kept /\ Y extra = rest_of size kept.

(** [lengthens_nothing]: no computed row of |P Pᵀ| adds up to more than [PROJECTED_GAIN]. *)
Definition PassesCheck (axes rows : list nat) (P : nat -> point) : Prop :=
  forall j, In j rows -> exists (G : point) s,
    (forall k, In k rows -> HasDot axes (P j) (P k) (G k)) /\
    Folds Double Sum (fun k => Rabs (G k)) rows s /\ s <= PROJECTED_GAIN.

(** The centring of the second quantizer. It scales the projected point so that its clamp does nothing. *)
Definition shrunk (Y : point) : point := centred (fun _ => 0) PROJECTED_SCALE Y.

(** ** Rounded sums of terms of either sign, which may underflow *)

Lemma one_more_rounding d W z T : 0 <= d <= two 21 -> two (-1000) <= W -> Rabs T <= W ->
  Rabs (z - T) <= two (-52) * (d * W) -> Rabs (fl z - T) <= two (-52) * ((d + 1) * W).
Proof.
  intros Hd HW HT ?%near_bounds. assert (d * W <= two 21 * W) by (apply Rmult_le_compat_r; numerals; lra).
  pose proof (rnd_error Double z) as ?%Rabs_le_inv. apply Rabs_le. numerals. lra.
Qed.

Lemma signed_folds_error t axes s : Folds Double Sum t axes s -> Few axes ->
  Rabs (s - sum t axes) <= two (-52) * (dim axes * sum (fun i => Rabs (t i) + two (-1000)) axes).
Proof.
  set (W := sum (fun i => Rabs (t i) + two (-1000))).
  assert (HW : forall a, 0 <= dim a /\ 0 <= Rabs (sum t a) /\ Rabs (sum t a) + dim a * two (-1000) <= W a).
  { intros a. unfold W. rewrite sum_add, sum_const. pose proof (abs_sum_le t a).
    repeat split; [apply dim_nonneg | apply Rabs_pos | lra]. }
  assert (Hnil : forall s, (Few [] -> Rabs (s - sum t []) <= two (-52) * (dim [] * W [])) -> s = 0).
  { rewrite dim_nil. intros z H. specialize (H ltac:(constants; lra)). apply Rabs_le_inv in H. cbn [total] in H. lra. }
  induction 1 as [| i a s _ IH | a b s s' Ha%folds_holds IHa Hb%folds_holds IHb | a b s Hperm _ IH]; intros Hdim.
  - rewrite dim_nil. cbn [total]. apply Rabs_le. lra.
  - pose proof (HW a). pose proof (HW (i :: a)). rewrite dim_cons in *. specialize (IH ltac:(lra)).
    apply one_more_rounding; [constants; lra .. |]. apply Rabs_le_inv in IH.
    assert (dim a * W a <= dim a * W (i :: a)).
    { apply Rmult_le_compat_l; [easy |]. unfold W. cbn [total join]. pose proof (Rabs_pos (t i)). numerals. lra. }
    cbn [total join]. apply Rabs_le. numerals. lra.
  - cbn [join]. destruct a as [| i a]; [rewrite (Hnil s IHa), Rplus_0_l, rnd_exact by easy; now apply IHb |].
    destruct b as [| j b]; [rewrite app_nil_r in *; rewrite (Hnil s' IHb), Rplus_0_r, rnd_exact by easy; now apply IHa |].
    assert (1 <= dim (i :: a) /\ 1 <= dim (j :: b)) by (rewrite !dim_cons; pose proof (HW a); pose proof (HW b); lra).
    set (l := i :: a) in *. set (r := j :: b) in *. pose proof (HW l). pose proof (HW r). pose proof (HW (l ++ r)).
    assert (E : W (l ++ r) = W l + W r) by apply sum_app. rewrite dim_app in *.
    specialize (IHa ltac:(lra)). specialize (IHb ltac:(lra)). apply Rabs_le_inv in IHa, IHb.
    replace (dim l + dim r) with (dim l + dim r - 1 + 1) by ring. apply one_more_rounding; [constants; lra .. |].
    assert (0 <= (dim r - 1) * W l /\ 0 <= (dim l - 1) * W r) by (split; apply Rmult_le_pos; numerals; lra).
    rewrite E, sum_app. apply Rabs_le. numerals. lra.
  - unfold W. rewrite <- (dim_perm _ _ Hperm), <- !(total_perm _ _ _ _ Hperm) in *. now apply IH.
Qed.

Lemma narrow_folds_error t axes s A : Folds Double Sum t axes s -> dim axes <= two 14 ->
  sum (fun i => Rabs (t i)) axes <= A -> Rabs (s - sum t axes) <= two (-38) * A + two (-1000).
Proof.
  intros H Hdim HA. apply signed_folds_error in H; [| constants; lra]. rewrite sum_add, sum_const in H.
  pose proof (dim_nonneg axes). pose proof (total_nonneg Sum _ axes (fun i => Rabs_pos (t i))).
  set (W := _ + dim axes * _) in H.
  assert (dim axes * W <= two 14 * W) by (apply Rmult_le_compat_r; subst W; numerals; lra).
  subst W. numerals. lra.
Qed.

Lemma has_dot_error axes a b s : HasDot axes a b s -> dim axes <= two 14 ->
  Rabs (s - dot axes a b) <= two (-38) * (norm2 axes a * norm2 axes b) + two (-1000).
Proof.
  intros H Hdim. apply narrow_folds_error; [easy .. |]. rewrite (total_ext _ _ _ _ (fun i => Rabs_mult (a i) (b i))).
  pose proof (cauchy_schwarz axes (fun i => Rabs (a i)) (fun i => Rabs (b i))) as Hdot%Rabs_le_inv.
  unfold norm2 in Hdot. rewrite !(total_ext _ _ _ _ (fun i => abs_square (_ i))) in Hdot. apply Hdot.
Qed.

(** ** The matrix, in exact arithmetic *)

Lemma dot_comm axes (a b : point) : dot axes a b = dot axes b a.
Proof. apply total_ext. intros. ring. Qed.

Lemma sum_swap (f : nat -> nat -> R) a b :
  sum (fun i => sum (fun j => f i j) b) a = sum (fun j => sum (fun i => f i j) a) b.
Proof. induction a as [| i a IH]; simpl; [rewrite sum_const; ring | now rewrite sum_add, IH]. Qed.

Lemma dot_transposed axes rows P (w v : point) :
  dot rows w (image axes P v) = sum (fun i => v i * sum (fun j => w j * P j i) rows) axes.
Proof.
  unfold image. induction rows as [| j rows IH]; simpl; [induction axes; simpl; lra |].
  rewrite IH, <- sum_scale, <- sum_add. apply total_ext. intros. ring.
Qed.

(** Gershgorin's bound on the norm of P Pᵀ, which is the square of the norm of P. *)
Lemma gershgorin axes rows P :
  (forall j, In j rows -> sum (fun k => Rabs (dot axes (P j) (P k))) rows <= 1) -> Contracts axes rows P.
Proof.
  intros Hrows v. set (w := image axes P v). set (u := fun i => sum (fun j => w j * P j i) rows).
  set (f := fun j k => 0.5 * (w j * w j) * Rabs (dot axes (P j) (P k))).
  assert (Hf : forall j, In j rows -> sum (fun k => f j k) rows <= 0.5 * (w j * w j)).
  { intros j H%Hrows. unfold f. rewrite sum_scale. pose proof (square_nonneg (w j)). nra. }
  assert (Hu : forall j, In j rows -> w j * image axes P u j <= sum (fun k => f j k) rows + sum (fun k => f k j) rows).
  { intros j _. change (image axes P u j) with (sum (fun i => P j i * sum (fun k => w k * P k i) rows) axes).
    rewrite <- dot_transposed, <- sum_scale, <- sum_add. apply total_le. intros k _. unfold f, image.
    rewrite (dot_comm axes (P k) (P j)). set (g := dot axes _ _).
    pose proof (Rmult_le_compat_r _ _ _ (Rabs_pos g) (abs_product_le (w j) (w k))) as H.
    rewrite <- Rabs_mult in H. apply Rabs_le_inv in H. lra. }
  apply (total_le Sum) in Hu, Hf. rewrite sum_scale in Hf.
  rewrite sum_add, <- (sum_swap f), dot_transposed in Hu. change (sum _ axes) with (dot axes u u) in Hu.
  assert (Hv : forall i, In i axes -> v i * u i <= 0.5 * (v i * v i) + 0.5 * (u i * u i))
    by (intros i _; pose proof (square_nonneg (v i - u i)); lra).
  sum_up Hv axes. assert (dot rows w w = dot axes v u) by apply dot_transposed. lra.
Qed.

(** A matrix that passes the check in doubles lengthens no vector of real numbers. *)
Theorem checked_projection_contracts : forall axes rows P,
  Projectable axes rows -> PassesCheck axes rows P -> Contracts axes rows P.
Proof.
  intros axes rows P [Haxes Hrows] Hcheck.
  assert (Hsum : forall (G : point) s, Folds Double Sum (fun k => Rabs (G k)) rows s -> s <= PROJECTED_GAIN ->
                 sum (fun k => Rabs (G k)) rows <= 1 - two (-21)).
  { intros G s H Hs. apply narrow_folds_error with (A := sum (fun k => Rabs (G k)) rows), Rabs_le_inv in H.
    - unfold PROJECTED_GAIN in Hs. numerals. lra.
    - numerals. lra.
    - right. apply total_ext. intros. apply Rabs_Rabsolu. }
  assert (Hshort : forall j, In j rows -> norm2 axes (P j) <= 2).
  { intros j Hj. destruct (Hcheck j Hj) as (G & s & HG & Hs & Hgain). specialize (Hsum G s Hs Hgain).
    pose proof (has_dot_error _ _ _ _ (HG j Hj) Haxes) as H%Rabs_le_inv. rewrite norm2_square in H.
    pose proof (term_le_total Sum _ rows j (fun k => Rabs_pos (G k)) Hj) as ?%Rabs_le_inv.
    apply root_le; numerals; lra. }
  apply gershgorin. intros j Hj. destruct (Hcheck j Hj) as (G & s & HG & Hs & Hgain). specialize (Hsum G s Hs Hgain).
  assert (H : forall k, In k rows -> Rabs (dot axes (P j) (P k)) <= Rabs (G k) + two (-35)).
  { intros k Hk. pose proof (has_dot_error _ _ _ _ (HG k Hk) Haxes) as ?%near_bounds.
    assert (norm2 axes (P j) * norm2 axes (P k) <= 2 * 2) by (apply Rmult_le_compat; auto using norm2_nonneg).
    numerals. lra. }
  sum_up H rows. numerals. lra.
Qed.

Lemma dot_of_difference axes a b (x y : point) :
  sum (fun i => (a * x i - b * y i) * (a * x i - b * y i)) axes =
  a * a * dot axes x x - 2 * a * b * dot axes x y + b * b * dot axes y y.
Proof. induction axes as [| i axes IH]; simpl; [| rewrite IH]; ring. Qed.

Section Projection.
  Context {axes rows : list nat} {extra : nat} {P : nat -> point}.
  Hypotheses (projectable : Projectable axes rows) (contracts : Contracts axes rows P).
  Notation lost X Q := (dot axes X Q - dot rows (image axes P X%R) (image axes P Q%R)).

  Lemma lost_product (X Q : point) a b : 0 < a -> 0 < b -> lost X X <= a * a -> lost Q Q <= b * b -> lost X Q <= a * b.
  Proof.
    intros Ha Hb HX HQ. pose proof (contracts (fun i => b * X i - a * Q i)) as H. cbv beta in H.
    assert (E : forall j, image axes P (fun i => b * X i - a * Q i) j = b * image axes P X j - a * image axes P Q j)
      by (clear; intros j; unfold image; induction axes as [| i l IH]; simpl; [| rewrite IH]; ring).
    rewrite (total_ext _ _ _ rows (fun j => f_equal2 Rmult (E j) (E j))), !dot_of_difference in H.
    apply (Rmult_le_compat_l _ _ _ (square_nonneg b)) in HX. apply (Rmult_le_compat_l _ _ _ (square_nonneg a)) in HQ.
    apply Rmult_le_reg_l with (a * b); [now apply Rmult_lt_0_compat | lra].
  Qed.

  Lemma row_short j : In j rows -> norm2 axes (P j) <= 1.
  Proof.
    intros Hj. pose proof (term_le_total Sum _ rows j (fun k => square_nonneg (image axes P (P j) k)) Hj) as H.
    apply (fun H => Rle_trans _ _ _ H (contracts (P j))) in H. unfold image in H. apply root_le; nra.
  Qed.

  (** ** The roundings of the projection *)

  Lemma coordinate_error X Y j : Projects axes rows extra P X Y -> In j rows ->
    (Y j - image axes P X j) * (Y j - image axes P X j) <= two (-75) * dot axes X X + two (-1000).
  Proof.
    intros (_ & HY & _) Hj. pose proof (has_dot_error _ _ _ _ (HY j Hj) (proj1 projectable)) as H.
    pose proof (Rmult_le_compat_r _ _ _ (norm2_nonneg axes X) (row_short j Hj)).
    assert (He : Rabs (Y j - image axes P X j) <= two (-38) * norm2 axes X + two (-1000)) by (unfold image; numerals; lra).
    pose proof (Rmult_le_compat _ _ _ _ (Rabs_pos _) (Rabs_pos _) He He) as Hsquare. rewrite abs_square in Hsquare.
    pose proof (square_nonneg (two (-38) * norm2 axes X - two (-1000))) as Hcross.
    rewrite <- norm2_square. clear - Hsquare Hcross. numerals. lra.
  Qed.

  Lemma image_product_error X Y Q Z : Projects axes rows extra P X Y -> Projects axes rows extra P Q Z ->
    Rabs (dot rows Y Z - dot rows (image axes P X) (image axes P Q))
    <= two (-32) * (dot axes X X + dot axes Q Q) + two (-950).
  Proof.
    intros HY HZ. pose proof (contracts X) as HX. pose proof (contracts Q) as HQ.
    set (a := image axes P X) in *. set (b := image axes P Q) in *.
    pose proof (squared_nonneg axes X). pose proof (squared_nonneg axes Q).
    set (c := two (-43) * (dot axes X X + dot axes Q Q) + two (-967)).
    assert (Hterm : forall j, In j rows ->
      Rabs (Y j * Z j + -1 * (a j * b j)) <= two (-33) * (a j * a j) + two (-33) * (b j * b j) + c).
    { intros j Hj. pose proof (coordinate_error _ _ j HY Hj) as He. pose proof (coordinate_error _ _ j HZ Hj) as Hf.
      fold a in He. fold b in Hf. set (e := Y j - a j) in *. set (f := Z j - b j) in *.
      pose proof (abs_product_le (a j) (two 32 * f)) as ?%Rabs_le_inv.
      pose proof (abs_product_le (b j) (two 32 * e)) as ?%Rabs_le_inv. pose proof (abs_product_le e f) as ?%Rabs_le_inv.
      apply Rabs_le. subst c e f. numerals. lra. }
    assert (dim rows * c <= 512 * c) by (apply Rmult_le_compat_r; [subst c; numerals; lra | apply projectable]).
    sum_up Hterm rows. apply (Rle_trans _ _ _ (abs_sum_le _ _)) in Hterm. rewrite sum_add, sum_scale in Hterm.
    apply Rabs_le_inv in Hterm. apply Rabs_le. subst c. numerals. lra.
  Qed.

  Lemma rounded_root_square z : 0 <= z -> 0 <= fl (sqrt z) /\
    (1 - two (-50)) * z - two (-1000) <= fl (sqrt z) * fl (sqrt z) <= (1 + two (-50)) * z + two (-1000).
  Proof.
    clear. intros Hz. pose proof (sqrt_pos z) as Hs. pose proof (sqrt_sqrt z Hz).
    pose proof (rnd_between Double _ Hs) as [Hlow Hup]. pose proof (rnd_nonneg Double _ Hs) as Hr.
    set (s := sqrt z) in *. set (r := fl s) in *.
    assert (Hdown : s <= (1 + two (-52)) * r + two (-1073)) by (numerals; lra).
    pose proof (Rmult_le_compat _ _ _ _ Hr Hr Hup Hup). pose proof (Rmult_le_compat _ _ _ _ Hs Hs Hdown Hdown).
    pose proof (square_nonneg (s - 1)). pose proof (square_nonneg (r - 1)). pose proof (square_nonneg r).
    clear Hlow Hup Hdown. clearbody s r. numerals. lra.
  Qed.

  (** The room in the size covers every rounding, so only underflow can make the rest too small. *)
  Lemma rest_range X Y : Projects axes rows extra P X Y -> 0 <= Y extra /\
    lost X X - two (-930) <= Y extra * Y extra <= lost X X + two (-25) * dot axes X X + two (-930).
  Proof.
    intros HY. pose proof (image_product_error _ _ _ _ HY HY) as Himage%Rabs_le_inv.
    destruct HY as (_ & _ & size & kept & Hsize & Hkept & ->), projectable as [Haxes Hrows].
    apply has_dot_error, Rabs_le_inv in Hsize; [| easy]. apply has_dot_error, Rabs_le_inv in Hkept; [| numerals; lra].
    rewrite norm2_square in Hsize, Hkept. pose proof (contracts X). pose proof (squared_nonneg rows (image axes P X)).
    unfold rest_of, PROJECTED_ROOM. set (N := dot axes X X) in *.
    assert (Hround : forall z, - (2 * N + two (-940)) <= z <= 2 * N + two (-940) ->
                     - (two (-52) * N + two (-990)) <= fl z - z <= two (-52) * N + two (-990))
      by (clear; intros z ?%Rabs_le; pose proof (rnd_error Double z) as ?%Rabs_le_inv; numerals; lra).
    pose proof (Hround ((1 + two (-26)) * size) ltac:(numerals; lra)). set (raised := fl (_ * size)) in *.
    pose proof (Hround (raised - kept) ltac:(numerals; lra)). set (left := fl (raised - kept)) in *.
    pose proof (rounded_root_square _ (Rmax_r left 0)) as Hroot. revert Hroot. generalize (fl (sqrt (Rmax left 0))).
    clear Hround. clearbody raised left. unfold Rmax. destruct Rle_dec; intros; numerals; lra.
  Qed.

  Lemma projected_size X Y : Projects axes rows extra P X Y ->
    (1 - two (-24)) * dot axes X X - two (-900) <= dot (extra :: rows) Y Y <= (1 + two (-24)) * dot axes X X + two (-900).
  Proof.
    intros HY. pose proof (image_product_error _ _ _ _ HY HY) as ?%Rabs_le_inv. pose proof (rest_range _ _ HY).
    pose proof (squared_nonneg axes X). cbn [total join]. numerals. lra.
  Qed.

  Lemma projected_small X Y j : Clamped X -> Projects axes rows extra P X Y -> In j (extra :: rows) ->
    Rabs (Y j) <= two 58.
  Proof.
    intros [_ HX] ?%projected_size Hj. destruct projectable as [Haxes _]. unfold PROJECTED_WIDTH in Haxes.
    assert (dot axes X X <= dim axes * two 100).
    { apply total_le_const; [apply bpow_ge_0 |]. intros i. pose proof (HX i) as Hi%Rabs_le_inv. clear - Hi. constants. nra. }
    apply (Rle_trans _ _ _ (term_le_norm2 _ Y j Hj)), root_le; numerals; lra.
  Qed.

  Lemma projected_product X Y Q Z : Clamped X -> Clamped Q ->
    Projects axes rows extra P X Y -> Projects axes rows extra P Q Z ->
    dot axes X Q <= dot (extra :: rows) Y Z + two (-32) * (dot axes X X + dot axes Q Q) + two (-390).
  Proof.
    intros HX HQ HY HZ. destruct (rest_range _ _ HY) as (? & ? & _), (rest_range _ _ HZ) as (? & ? & _).
    assert (lost X Q <= (Y extra + two (-460)) * (Z extra + two (-460))) by (apply lost_product; numerals; lra).
    pose proof (projected_small _ _ extra HX HY (or_introl eq_refl)) as ?%Rabs_le_inv.
    pose proof (projected_small _ _ extra HQ HZ (or_introl eq_refl)) as ?%Rabs_le_inv.
    pose proof (image_product_error _ _ _ _ HY HZ) as ?%Rabs_le_inv. cbn [total join]. numerals. lra.
  Qed.

  (** The second clamp takes nothing from the norm, of which the offset is a share. *)
  Lemma shrunk_size X Y : Clamped X -> Projects axes rows extra P X Y ->
    dot (extra :: rows) Y Y <= two 18 * dot (extra :: rows) (shrunk Y) (shrunk Y) + two (-800).
  Proof.
    intros HX HY.
    assert (H : forall j, In j (extra :: rows) -> Y j * Y j <= two 18 * (shrunk Y j * shrunk Y j) + two (-900)).
    { intros j Hj%(projected_small X Y); [| easy ..].
      pose proof (centred_error (fun _ => 0) PROJECTED_SCALE Y j (fun _ => holds_0 _) (proj1 HY) (bpow_ge_0 _ _)) as H.
      fold (shrunk Y) in H. unfold PROJECTED_SCALE in H.
      rewrite clamp_small in H by (clear - Hj; constants; by_cases).
      assert (Hle : Rabs (Y j) <= 257 * Rabs (shrunk Y j) + two (-990)) by (clear - H; numerals; by_cases).
      pose proof (Rmult_le_compat _ _ _ _ (Rabs_pos _) (Rabs_pos _) Hle Hle) as Hsquare.
      rewrite <- (abs_square (Y j)), <- (abs_square (shrunk Y j)). revert Hsquare. generalize (Rabs (shrunk Y j)). clear.
      intros z ?. pose proof (square_nonneg (z - 1)). pose proof (square_nonneg z). numerals. lra. }
    sum_up H (extra :: rows). rewrite dim_cons in H. destruct projectable as [_ ?]. numerals. lra.
  Qed.
End Projection.

(** ** The bound *)

Lemma has_product_covers axes X Q size_x size_q product : Few axes -> Clamped X -> Clamped Q ->
  HasProduct axes X Q size_x size_q product ->
  HasSquaredSize axes X size_x /\ HasSquaredSize axes Q size_q /\
  2 * dot axes X Q - 9 * two (-24) * (dot axes X X + dot axes Q Q) - two (-94) <= fl32 (product + product).
Proof.
  intros Hdim HX HQ [Hx Hq | σ a missed_x τ b missed_q Hx Hq].
  - repeat split; [easy .. | now apply int16_product_covers].
  - repeat split; [apply Hx | apply Hq |]. eapply Rle_trans; [| now apply (product_covers axes X Q)].
    pose proof (squared_nonneg axes X). pose proof (squared_nonneg axes Q). numerals. lra.
Qed.

Lemma euclidean_score_is axes (x q : point) : score Euclidean axes x q = dot axes x x + dot axes q q - 2 * dot axes x q.
Proof. unfold score. cbn [fold_of term]. induction axes as [| i axes IH]; simpl; [| rewrite IH]; ring. Qed.

(** If the matrix lengthens no vector, a row whose score in doubles is within the filter's bound is
    never skipped for the quantized score of its projection, in 8 bits or in 16. *)
Theorem projected_bound_sound : forall axes rows extra P centre scale x q Y Z size_x size_q product s bound,
  Projectable axes rows -> Contracts axes rows P ->
  Doubles centre -> two (-492) <= scale -> Placed x -> Placed q ->
  Projects axes rows extra P (centred centre scale x) Y ->
  Projects axes rows extra P (centred centre scale q) Z ->
  HasProduct (extra :: rows) (shrunk Y) (shrunk Z) size_x size_q product ->
  Computes Double Euclidean axes x q s -> s <= bound ->
  fl32 (int16_offset PROJECTED_ERROR size_x - fl32 (product + product))
  <= limit PROJECTED_ERROR ((scale * PROJECTED_SCALE) ^ 2) bound (int16_offset PROJECTED_ERROR size_q).
Proof.
  (* Each error is a share of the squared norms of the two shrunk points, which the offsets take. *)
  intros * Hfits HP Hcentre Hscale Hx Hq HY HZ Hproduct Hs Hbound.
  assert (Few axes /\ Few (extra :: rows)) as [Hdim Hfew]
    by (destruct Hfits; rewrite dim_cons; unfold PROJECTED_WIDTH in *; constants; lra).
  assert (Dx : Doubles x) by (intros i; apply Hx). assert (Dq : Doubles q) by (intros i; apply Hq).
  assert (Hpos : 0 <= scale) by (numerals; lra).
  apply placed_close, close_weaken with (f := two (-32)) in Hs as (Htrue & _ & Hs & _); [| easy || (constants; lra) ..].
  eapply within_limit; [unfold PROJECTED_ERROR; numerals; lra | clear - Hscale; unfold PROJECTED_SCALE; numerals; nra
                       | exact Htrue | lra |].
  pose proof (centred_clamped centre scale x) as CX. pose proof (centred_clamped centre scale q) as CQ.
  assert (Clamped (shrunk Y) /\ Clamped (shrunk Z)) as [CY CZ] by (split; apply centred_clamped).
  pose proof (centring_keeps_score axes _ _ Hdim CX CQ _ _ _ Hpos (centred_shrinks centre scale x q Hcentre Dx Dq Hpos)).
  pose proof (centring_keeps_score _ _ _ Hfew CY CZ PROJECTED_SCALE Y Z (bpow_ge_0 _ _)
    (centred_shrinks _ _ Y Z (fun _ => holds_0 _) (proj1 HY) (proj1 HZ) (bpow_ge_0 _ _))) as Hsecond.
  rewrite euclidean_score_is in Hsecond.
  apply has_product_covers in Hproduct as (Sx & Sq & Hproduct); [| easy ..].
  assert (Hunit : 0 <= PROJECTED_ERROR <= 1) by (unfold PROJECTED_ERROR; numerals; lra).
  pose proof (int16_offset_low _ _ _ Hfew CY Sx _ Hunit). pose proof (int16_offset_low _ _ _ Hfew CZ Sq _ Hunit).
  pose proof (projected_size Hfits HP _ _ HY). pose proof (projected_size Hfits HP _ _ HZ).
  pose proof (shrunk_size Hfits HP _ _ CX HY). pose proof (shrunk_size Hfits HP _ _ CQ HZ).
  pose proof (projected_product Hfits HP _ _ _ _ CX CQ HY HZ).
  pose proof (squared_nonneg (extra :: rows) (shrunk Y)). pose proof (squared_nonneg (extra :: rows) (shrunk Z)).
  unfold Lowers. rewrite Rabs_pos_eq by easy. clear Hs Hbound Hscale Hdim Hfew Hunit.
  unfold PROJECTED_ERROR, PROJECTED_SCALE in *. constants. lra.
Qed.
