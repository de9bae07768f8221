(** * Cosine distance

    The distance is 1 - q.x / (|q| |x|), a real number. Programs rank by a rational key instead.
    Shifting changes a cosine, so these points cannot move into the naturals: their coordinates
    are signed rationals, which every integer, finite float and decimal already is. *)

From KNN Require Export SquareRoot KeyOrder.
Local Open Scope Q_scope.

Notation vector := (list Q).

(** ** What a program computes *)

(** Stops at the end of the shorter vector, as if that one went on with zeros. *)
Fixpoint dot (v w : vector) : Q :=
  match v, w with
  | a :: v', b :: w' => a * b + dot v' w'
  | _, _ => 0
  end.

(** Squaring that keeps the sign, and so the order. *)
Definition signed_square (a : Q) : Q := a * Qabs a.

(** The greater the key, the nearer [x] is to [q]. Division by 0 gives 0. *)
Definition cosine_key (q x : vector) : Q := signed_square (dot q x) / dot x x.

(** Whether the distance is at most [r]. *)
Definition cosine_within (q x : vector) (r : Q) : bool :=
  Qle_bool (signed_square (1 - r)) (cosine_key q x / dot q q).

Definition cosine_nearest_rows (K : nat) (rows : list (vector * label)) (query : vector) :=
  nearest_by_distance (fun q x => - cosine_key q x) K rows query.

Definition cosine_is_determined (K : nat) (rows : list (vector * label)) (query : vector)
    (outcome : option label) : bool :=
  is_determined_by_distance (fun q x => - cosine_key q x) K rows query outcome.

(** ** What it means *)

Definition IsZero (v : vector) : Prop := Forall (fun a => a == 0) v.

(** The real number [d] is the cosine distance: 1 if either vector is zero, and otherwise
    1 - q.x / (|q| |x|). [IsRoot n s] says that [0 <= n] and [n * n == s]. *)
Definition IsCosineDistance (q x : vector) (d : real) : Prop :=
  (IsZero q \/ IsZero x) /\ (d == 1)%real \/
  ~ (IsZero q \/ IsZero x) /\ exists norm_q norm_x,
    IsRoot norm_q (dot q q) /\ IsRoot norm_x (dot x x) /\
    ((1 - d) * (norm_q * norm_x) == of_Q (dot q x))%real.

(** By cosine distance, [x] is at most as far from [q] as [y] is. *)
Definition NoFarther (q x y : vector) : Prop :=
  forall dx dy, IsCosineDistance q x dx -> IsCosineDistance q y dy -> (dx <= dy)%real.

(** ** Dot products *)

Lemma dot_comm : forall v w, dot v w == dot w v.
Proof. induction v as [| a v IH]; intros [| b w]; simpl; rewrite ?IH; ring. Qed.

Lemma dot_self_nonnegative v : 0 <= dot v v.
Proof. induction v; simpl; nra. Qed.

Lemma dot_zero v : IsZero v -> forall w, dot v w == 0.
Proof. induction 1 as [| a v Ha _ IH]; intros [| b w]; simpl; rewrite ?Ha, ?IH; ring. Qed.

Lemma zero_or_positive v : IsZero v \/ 0 < dot v v.
Proof.
  induction v as [| a v [Hzero | Hpos]]; simpl; [left; constructor | | right; nra].
  destruct (Qeq_dec a 0); [left; now constructor | right].
  rewrite (dot_zero v Hzero). destruct (Qlt_le_dec a 0); [| assert (0 < a) by lra]; nra.
Qed.

Lemma dot_either_zero q x : IsZero q \/ IsZero x -> dot q x == 0.
Proof. intros [H | H]; [| rewrite dot_comm]; now apply dot_zero. Qed.

Lemma zero_cases q x :
  (IsZero q \/ IsZero x) \/ ~ (IsZero q \/ IsZero x) /\ 0 < dot q q /\ 0 < dot x x.
Proof.
  destruct (zero_or_positive q) as [| Hq], (zero_or_positive x) as [| Hx]; auto.
  right. split; [| easy]. intros [H | H]; rewrite (dot_zero _ H) in *; lra.
Qed.

Lemma dot_scales a b : forall v w, dot (map (Qmult a) v) (map (Qmult b) w) == a * b * dot v w.
Proof. induction v as [| c v IH]; intros [| d w]; simpl; rewrite ?IH; ring. Qed.

(** The squared length of [s v - t w] is not negative. Take [s] = w.w and [t] = v.w. *)
Lemma cauchy_schwarz v w : dot v w * dot v w <= dot v v * dot w w.
Proof.
  assert (Hlength : forall s t v w, 0 <= s * s * dot v v - 2 * s * t * dot v w + t * t * dot w w).
  { clear. intros s t. assert (Hsquare : forall a, 0 <= a * a) by (intros; nra).
    assert (Hpart : forall a v, 0 <= a * a * dot v v)
      by auto using Qmult_le_0_compat, dot_self_nonnegative.
    induction v as [| a v IH]; intros w; [specialize (Hpart t w); simpl; lra |].
    destruct w as [| b w]; [specialize (Hpart s (a :: v)); simpl in *; lra |].
    specialize (IH w). specialize (Hsquare (s * a - t * b)). simpl. lra. }
  destruct (zero_or_positive w) as [Hzero | Hpos].
  - rewrite (dot_comm v w), !(dot_zero w Hzero). lra.
  - specialize (Hlength (dot w w) (dot v w) v w). nra.
Qed.

(** ** The cosine is the signed root of the key over q.q *)

Lemma key_of_orthogonal q x : dot q x == 0 -> cosine_key q x == 0.
Proof. intros H. unfold cosine_key, signed_square, Qdiv. rewrite H at 1. ring. Qed.

Lemma one_minus_le (a b : real) : (1 - a <= 1 - b <-> b <= a)%real.
Proof. rewrite <- (opp_le a b). split; [apply CRplus_le_reg_l | apply CRplus_le_compat_l]. Qed.

Lemma one_minus_eq (a b : real) : (1 - a == 1 - b <-> a == b)%real.
Proof. unfold CReq. rewrite !one_minus_le. apply and_comm. Qed.

Lemma one_minus_rational r : IsSignedRoot (1 - of_Q r)%real (signed_square (1 - r)).
Proof.
  apply (signed_root_proper _ _ _ _ (signed_root_of_square (1 - r))); [| reflexivity].
  unfold Qminus. now rewrite CR_of_Q_plus, CR_of_Q_opp.
Qed.

(** Multiplied by both norms, that signed root has the signed square of q.x, and so is q.x. *)
Lemma signed_root_is_cosine q x c norm_q norm_x : 0 < dot q q -> 0 < dot x x ->
  IsRoot norm_q (dot q q) -> IsRoot norm_x (dot x x) ->
  IsSignedRoot c (cosine_key q x / dot q q) ->
  (c * (norm_q * norm_x) == of_Q (dot q x))%real.
Proof.
  intros Hq Hx Hnq Hnx Hc.
  pose proof (signed_root_mult _ _ _ _ Hc (root_mult _ _ _ _ Hnq Hnx)) as H.
  apply (signed_root_eq _ _ _ _ H (signed_root_of_square _)).
  unfold cosine_key, signed_square. field. lra.
Qed.

Lemma cosine_by_key q x d :
  IsCosineDistance q x d <-> IsSignedRoot (1 - d)%real (cosine_key q x / dot q q).
Proof.
  destruct (zero_cases q x) as [Hzero | (Hnonzero & Hq & Hx)].
  - assert (Hkey : cosine_key q x / dot q q == signed_square (1 - 1)).
    { rewrite (key_of_orthogonal _ _ (dot_either_zero _ _ Hzero)). reflexivity. }
    split.
    + intros [[_ Hd] | [[] _]]; [| exact Hzero].
      apply (signed_root_proper _ _ _ _ (one_minus_rational 1)); [now rewrite Hd | now symmetry].
    + intros H. left. split; [exact Hzero |].
      apply one_minus_eq, (signed_root_eq _ _ _ _ H (one_minus_rational 1)), Hkey.
  - split.
    + intros [[[]%Hnonzero _] | (_ & nq & nx & Hnq & Hnx & Hd)].
      destruct (signed_root_exists (cosine_key q x / dot q q)) as [c Hc].
      apply (signed_root_proper _ _ _ _ Hc); [| reflexivity].
      apply (CRmult_eq_reg_r (nq * nx)%real).
      * left. apply (root_positive _ _ (root_mult _ _ _ _ Hnq Hnx)). nra.
      * rewrite Hd. now apply signed_root_is_cosine.
    + intros H. right. split; [exact Hnonzero |].
      destruct (root_exists (dot q q)) as [nq Hnq], (root_exists (dot x x)) as [nx Hnx]; [lra.. |].
      exists nq, nx. auto using signed_root_is_cosine.
Qed.

Lemma distance_is_rational q x d r : IsCosineDistance q x d ->
  (d == of_Q r)%real <-> cosine_key q x / dot q q == signed_square (1 - r).
Proof.
  intros H%cosine_by_key. rewrite <- one_minus_eq.
  apply (signed_root_eq _ _ _ _ H), one_minus_rational.
Qed.

(** ** The theorems *)

(** Any two vectors have exactly one cosine distance, a real number. *)
Theorem cosine_distance_exists : forall q x, exists d,
  IsCosineDistance q x d /\ forall other, IsCosineDistance q x other -> (other == d)%real.
Proof.
  intros q x. destruct (signed_root_exists (cosine_key q x / dot q q)) as [c Hc].
  assert (Hd : IsSignedRoot (1 - (1 - c))%real (cosine_key q x / dot q q)).
  { apply (signed_root_proper _ _ _ _ Hc); [unfold CRminus; ring | reflexivity]. }
  exists (1 - c)%real. split; [now apply cosine_by_key |].
  intros other H%cosine_by_key. now apply one_minus_eq, (signed_root_eq _ _ _ _ H Hd).
Qed.

(** The rational key orders rows exactly as the real cosine distance does, greatest key first. *)
Theorem cosine_key_orders : forall q x y dx dy,
  IsCosineDistance q x dx -> IsCosineDistance q y dy ->
  (dx <= dy)%real <-> cosine_key q y <= cosine_key q x.
Proof.
  (* Signed roots keep the order, and both keys are divided by the same q.q. *)
  intros q x y dx dy Hx%cosine_by_key Hy%cosine_by_key.
  rewrite <- one_minus_le, (signed_root_le _ _ _ _ Hy Hx).
  destruct (zero_or_positive q) as [Hzero | Hpos]; [| now apply Qmult_le_r, Qinv_lt_0_compat].
  rewrite !key_of_orthogonal by now apply dot_zero. split; intros _; apply Qle_refl.
Qed.

(** Rational arithmetic decides whether the cosine distance is at most a given rational. *)
Theorem cosine_within_spec : forall q x d r, IsCosineDistance q x d ->
  cosine_within q x r = true <-> (d <= of_Q r)%real.
Proof.
  intros q x d r H%cosine_by_key. unfold cosine_within.
  now rewrite Qle_bool_iff, <- one_minus_le, (signed_root_le _ _ _ _ (one_minus_rational r) H).
Qed.

(** Cosine distance lies between 0 and 2. *)
Theorem cosine_distance_range : forall q x d,
  IsCosineDistance q x d -> (0 <= d <= 2)%real.
Proof.
  intros q x d H%cosine_by_key. rewrite <- (one_minus_le d), <- (one_minus_le _ d).
  rewrite (signed_root_le _ _ _ _ H (one_minus_rational 0)).
  rewrite (signed_root_le _ _ _ _ (one_minus_rational 2) H).
  change (signed_square (1 - 0)) with 1. change (signed_square (1 - 2)) with (-1).
  destruct (zero_cases q x) as [Hzero%dot_either_zero | (_ & Hq & Hx)].
  - rewrite (key_of_orthogonal _ _ Hzero). unfold Qdiv. lra.
  - assert (E : cosine_key q x / dot q q * (dot q q * dot x x) == dot q x * Qabs (dot q x))
      by (unfold cosine_key, signed_square; field; lra).
    pose proof (cauchy_schwarz q x). assert (0 < dot q q * dot x x) by nra.
    revert E. generalize (cosine_key q x / dot q q). apply Qabs_case; intros; nra.
Qed.

(** A vector other than zero is at cosine distance 0 from itself. *)
Theorem cosine_distance_self : forall x d,
  ~ IsZero x -> IsCosineDistance x x d -> (d == 0)%real.
Proof.
  intros x d Hnonzero H. apply (distance_is_rational _ _ _ _ H).
  destruct (zero_or_positive x) as [| Hpos]; [easy |].
  unfold cosine_key, signed_square. rewrite !Qabs_pos by lra. field. lra.
Qed.

(** Cosine distance is 1 exactly when a vector is zero or the two are orthogonal. *)
Theorem cosine_distance_one : forall q x d, IsCosineDistance q x d ->
  (d == 1)%real <-> IsZero q \/ IsZero x \/ dot q x == 0.
Proof.
  intros q x d H. split.
  - intros Hd. destruct H as [[? _] | (_ & nq & nx & _ & _ & E)]; [tauto |].
    right. right. apply (@eq_inject_Q Reals). rewrite <- E, Hd. unfold CRminus. ring.
  - intros Hcases. apply (distance_is_rational _ _ _ _ H).
    rewrite key_of_orthogonal; [reflexivity |].
    pose proof (dot_either_zero q x). tauto.
Qed.

(** Multiplying the query and a row by positive numbers leaves their cosine distance as it is. *)
Theorem cosine_ignores_scale : forall a b q x d, 0 < a -> 0 < b ->
  IsCosineDistance q x d -> IsCosineDistance (map (Qmult a) q) (map (Qmult b) x) d.
Proof.
  intros a b q x d Ha Hb H%cosine_by_key.
  apply cosine_by_key, (signed_root_proper _ _ _ _ H); [reflexivity |].
  unfold cosine_key, signed_square. rewrite !dot_scales, Qabs_Qmult, (Qabs_pos (a * b)) by nra.
  destruct (zero_cases q x) as [Hzero%dot_either_zero | (_ & Hq & Hx)]; [| field; lra].
  rewrite Hzero. unfold Qdiv. ring.
Qed.

Lemma negated_key_orders q x y : - cosine_key q x <= - cosine_key q y <-> NoFarther q x y.
Proof.
  split.
  - intros H dx dy Hx Hy. apply (cosine_key_orders _ _ _ _ _ Hx Hy). lra.
  - destruct (cosine_distance_exists q x) as (dx & Hx & _).
    destruct (cosine_distance_exists q y) as (dy & Hy & _).
    intros H. pose proof (proj1 (cosine_key_orders _ _ _ _ _ Hx Hy) (H _ _ Hx Hy)). lra.
Qed.

(** The first [K] rows by falling key, and then by row, are [K] nearest by cosine distance. *)
Theorem cosine_nearest_rows_correct : forall K rows query,
  IsNearestBy (NoFarther query) K rows (cosine_nearest_rows K rows query).
Proof. intros. apply nearest_by_key_correct, negated_key_orders. Qed.

(** The keys decide whether all valid nearest sets by cosine distance give an outcome. *)
Theorem cosine_is_determined_spec : forall K rows query outcome, (0 < K)%nat ->
  cosine_is_determined K rows query outcome = true <->
  forall near, IsNearestBy (NoFarther query) K rows near -> IsVote outcome (map snd near).
Proof.
  intros K rows query. exact (is_determined_by_key_spec _ _ (negated_key_orders query) K rows).
Qed.

(** Multiples of one vector tie, and a zero row lies between the acute and the obtuse ones. *)
Example rows_by_angle :
  let rows := combine [[-1; 0]; [0; 0]; [3; 3]; [1; 1]] (seq 0 4) in
  map snd (cosine_nearest_rows 4 rows [1; 0]) = [2; 3; 1; 0]%nat.
Proof. reflexivity. Qed.

(** At 45 degrees the distance is 1 - 1 / sqrt 2 = 0.29289... *)
Example an_irrational_distance : map (cosine_within [1; 0] [1; 1]) [0.2928; 0.2929] = [false; true].
Proof. reflexivity. Qed.
