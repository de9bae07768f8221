(** * The theorems for rational coordinates

    Every finite float or decimal is a rational. The search runs on naturals, so its theorem crosses
    an embedding. The robustness bounds have rational radii, and hold for the rationals directly. *)

From Coq Require Export QArith Qabs Qminmax Lqa.
From KNN Require Import Search Margin Separation.
From KNN Require Export Embedding KeyOrder.
Local Open Scope Q_scope.

Notation rational_row := (list Q * label)%type.
Notation rational_metric := (list Q -> list Q -> Q).

(** [near] is a valid choice of the [K] rows nearest to [query], by exact distances. *)
Definition IsExactNearestSet (exact : rational_metric) (K : nat) (rows : list rational_row)
    (query : list Q) (near : list rational_row) : Prop :=
  IsNearestBy (fun a b => exact query a <= exact query b) K rows near.

(** ** An embedding exists *)

(** [place] takes all of [points] to naturals by one positive scale and one shift. *)
Definition IsEmbedding (place : list Q -> datapt) (points : list (list Q)) : Prop :=
  exists scale offsets, 0 < scale /\ forall x, In x points -> Embeds scale offsets x (place x).

Lemma common_denominator (values : list Q) :
  exists d : positive, forall a, In a values -> (Zpos (Qden a) | Zpos d)%Z.
Proof.
  induction values as [| b values [d Hd]]; [now exists 1%positive |].
  exists (Qden b * d)%positive. rewrite Pos2Z.inj_mul.
  intros a [<- | ?]; auto using Z.divide_factor_l, Z.divide_mul_r.
Qed.

Lemma common_shift {A} (f : A -> Z) l : exists shift, forall a, In a l -> (0 <= f a + shift)%Z.
Proof.
  induction l as [| b l [shift H]]; [now exists 0%Z |].
  exists (Z.max shift (- f b)). intros a [<- | ?%H]; lia.
Qed.

(** Any finite set of rational points of one length can be scaled and shifted into the naturals. *)
Theorem embedding_exists : forall k points,
  (forall x, In x points -> length x = k) -> exists place, IsEmbedding place points.
Proof.
  intros k points Hlen. destruct (common_denominator (concat points)) as [d Hd].
  set (scaled a := (Qnum a * (Zpos d / Zpos (Qden a)))%Z).
  destruct (common_shift scaled (concat points)) as [shift Hshift].
  exists (map (fun a => Z.to_nat (scaled a + shift))), (Zpos d # 1), (repeat (inject_Z shift) k).
  split; [easy |]. intros x Hx. rewrite <- (Hlen x Hx).
  assert (Hin : incl x (concat points)) by (intros a Ha; apply in_concat; eauto). clear Hx.
  induction x as [| a x IH]; constructor; apply incl_cons_inv in Hin as [Ha Hin]; [| auto].
  rewrite Z2Nat.id, inject_Z_plus, Qplus_inj_r by auto. destruct (Hd a Ha) as [n Hn].
  unfold scaled. rewrite Hn, Z.div_mul by easy. unfold Qeq. cbn [Qnum Qden Qmult inject_Z]. lia.
Qed.

(** ** The search *)

Lemma embeds_length scale offsets x u : Embeds scale offsets x u -> length u = length x.
Proof. induction 1; simpl; auto. Qed.

Lemma embedding_keeps_nearest exact D place K (rows near : list rational_row) query :
  KeepsOrder exact D -> IsEmbedding place (query :: map fst rows) ->
  IsNearest (fun r => D (place query) (place (fst r))) K rows near <->
  IsExactNearestSet exact K rows query near.
Proof.
  intros Horder (scale & offsets & Hpos & Hplace). apply and_iff_compat_l.
  assert (H : forall a b, In a rows -> In b rows ->
    exact query (fst a) <= exact query (fst b) <->
    (D (place query) (place (fst a)) <= D (place query) (place (fst b)))%nat).
  { intros a b Ha Hb. apply (Horder scale offsets); auto using in_map, in_eq, in_cons. }
  split; intros (far & Hsplit & Hle); exists far; (split; [easy |]); intros a b Ha Hb;
    apply H; eauto using in_left_part, in_right_part.
Qed.

(** On embedded points, the search returns [K] rows that are nearest by their exact distances. *)
Theorem rational_search_correct : forall left_first exact D K k rows query place,
  dist_metric_wf D -> KeepsOrder exact D ->
  (forall r, In r rows -> length (fst r) = k) -> IsEmbedding place (query :: map fst rows) ->
  let embedded := map (fun r : rational_row => place (fst r)) in
  exists near,
    knn_search_with left_first D K k (build_kdtree k (embedded rows)) (place query) = embedded near /\
    IsExactNearestSet exact K rows query near.
Proof.
  intros * Hwf Horder Hlen Hplace embedded.
  setoid_rewrite <- (embedding_keeps_nearest _ _ _ _ _ _ _ Horder Hplace).
  apply (nearest_map_inv _ (D (place query))), search_built_tree; [easy |].
  intros p (r & <- & Hr)%in_map_iff. destruct Hplace as (scale & offsets & _ & Hplace).
  rewrite <- (Hlen r Hr). apply (embeds_length scale offsets). auto using in_map, in_cons.
Qed.

(** On embedded rows, [is_determined] says whether all exact nearest sets give an outcome. *)
Theorem rational_is_determined_spec : forall exact D K rows query place outcome,
  KeepsOrder exact D -> (0 < K)%nat -> IsEmbedding place (query :: map fst rows) ->
  let embedded := map (fun r : rational_row => (place (fst r), snd r)) in
  is_determined D K (embedded rows) (place query) outcome = true <->
  forall near, IsExactNearestSet exact K rows query near -> IsVote outcome (map snd near).
Proof.
  intros * Horder HK Hplace embedded. rewrite is_determined_spec by easy.
  setoid_rewrite <- (embedding_keeps_nearest _ _ _ _ _ _ _ Horder Hplace).
  assert (Hlabels : forall near, map snd (embedded near) = map snd near) by apply map_map.
  split.
  - intros H near Hnear. rewrite <- Hlabels. now apply H, nearest_map.
  - intros H ? (near & -> & Hnear)%nearest_map_inv. rewrite Hlabels. now apply H.
Qed.

(** ** The triangle inequality *)

(** [IsMetric] for rational points of length [k]. *)
Definition IsExactMetric (k : nat) (exact : rational_metric) : Prop :=
  (forall u v, exact u v == exact v u) /\
  forall u v w, length u = k -> length v = k -> length w = k -> exact u w <= exact u v + exact v w.

Lemma gap_triangle a b c : Qabs (a - c) <= Qabs (a - b) + Qabs (b - c).
Proof. setoid_replace (a - c) with (a - b + (b - c)) by ring. apply Qabs_triangle. Qed.

(** Manhattan distance between rational points is symmetric and has the triangle inequality. *)
Theorem exact_manhattan_is_metric : forall k, IsExactMetric k exact_manhattan.
Proof.
  split.
  - induction u as [| a u IH]; intros [| b v]; try easy.
    cbn [exact_manhattan]. now rewrite IH, Qabs_Qminus.
  - induction k as [| k IH]; intros [| a u] [| b v] [| c w]; try easy.
    intros [= Hu] [= Hv] [= Hw]. cbn [exact_manhattan].
    specialize (IH u v w Hu Hv Hw). pose proof (gap_triangle a b c). lra.
Qed.

(** Chebyshev distance between rational points is symmetric and has the triangle inequality. *)
Theorem exact_chebyshev_is_metric : forall k, IsExactMetric k exact_chebyshev.
Proof.
  split.
  - induction u as [| a u IH]; intros [| b v]; try easy.
    cbn [exact_chebyshev]. now rewrite IH, Qabs_Qminus.
  - induction k as [| k IH]; intros [| a u] [| b v] [| c w]; try easy.
    intros [= Hu] [= Hv] [= Hw]. cbn [exact_chebyshev]. apply Q.max_lub.
    + apply (Qle_trans _ _ _ (gap_triangle a b c)), Qplus_le_compat; apply Q.le_max_l.
    + apply (Qle_trans _ _ _ (IH u v w Hu Hv Hw)), Qplus_le_compat; apply Q.le_max_r.
Qed.

Lemma gap_squared a : Qabs a * Qabs a == a * a.
Proof. apply Qabs_case; intros; ring. Qed.

Lemma exact_sq_comm : forall u v, exact_sq_euclidean u v == exact_sq_euclidean v u.
Proof.
  induction u as [| a u IH]; intros [| b v]; try easy.
  cbn [exact_sq_euclidean]. now rewrite IH, Qabs_Qminus.
Qed.

Lemma exact_sq_nonnegative : forall u v, 0 <= exact_sq_euclidean u v.
Proof.
  induction u as [| a u IH]; intros [| b v]; try easy. cbn [exact_sq_euclidean]. specialize (IH v). nra.
Qed.

(** As in [sq_euclidean_triangle], weights take the place of square roots. *)
Lemma exact_sq_triangle s t : forall k u v w, length u = k -> length v = k -> length w = k ->
  s * t * exact_sq_euclidean u w <=
  (s + t) * (s * exact_sq_euclidean u v + t * exact_sq_euclidean v w).
Proof.
  induction k as [| k IH]; intros [| a u] [| b v] [| c w]; try easy; [simpl; lra |].
  intros [= Hu] [= Hv] [= Hw]. cbn [exact_sq_euclidean]. rewrite !gap_squared.
  specialize (IH u v w Hu Hv Hw). assert (Hsquare : forall x, 0 <= x * x) by (intros; nra).
  specialize (Hsquare (s * (a - b) - t * (b - c))). lra.
Qed.

Lemma exact_sq_legs s t k u v w first second :
  0 < s -> 0 < t -> length u = k -> length v = k -> length w = k ->
  exact_sq_euclidean u v <= first -> exact_sq_euclidean v w <= second ->
  s * t * exact_sq_euclidean u w <= (s + t) * (s * first + t * second).
Proof.
  intros Hs Ht Hu Hv Hw ? ?. apply (Qle_trans _ _ _ (exact_sq_triangle s t k u v w Hu Hv Hw)).
  apply Qmult_le_l; [lra | nra].
Qed.

(** sqrt a + sqrt t < sqrt b, with the roots squared away. *)
Definition RootsSumBelow (a t b : Q) : Prop :=
  let slack := b - a - t in 0 < slack /\ 4 * a * t < slack * slack.

Lemma exact_sq_two_legs k u v w b : length u = k -> length v = k -> length w = k ->
  RootsSumBelow (exact_sq_euclidean u v) (exact_sq_euclidean v w) b -> exact_sq_euclidean u w < b.
Proof.
  intros Hu Hv Hw [Hslack Hroots].
  pose proof (exact_sq_nonnegative u v). pose proof (exact_sq_nonnegative v w).
  pose proof (fun s t => exact_sq_triangle s t k u v w Hu Hv Hw) as Htriangle.
  set (a := exact_sq_euclidean u v) in *. set (t := exact_sq_euclidean v w) in *.
  specialize (Htriangle (b - a + t) (b + a - t)). apply (Qmult_lt_l _ _ b) in Hroots; [| lra].
  apply (Qmult_lt_l _ _ ((b - a + t) * (b + a - t))); [apply Qmult_lt_0_compat |]; lra.
Qed.

(** ** The margin bound *)

(** A majority's worth of rows of class [c] lie within [a] of [x], and the other rows that are
    closer than [b] are too few to deny that majority. [margin_certifies] finds the best such pair. *)
Definition HasMargin (exact : rational_metric) (K : nat) (rows : list rational_row) (c : label)
    (x : list Q) (a b : Q) : Prop :=
  let m := (K / 2 + 1)%nat in
  let friends := filter (fun r : rational_row => snd r =? c)%nat rows in
  let enemies := filter (fun r : rational_row => negb (snd r =? c)%nat) rows in
  (m <= length (filter (fun r => Qle_bool (exact x (fst r)) a) friends))%nat /\
  (length (filter (fun r => negb (Qle_bool b (exact x (fst r)))) enemies) <= K - m)%nat.

(** If [near] has too few friends, a close friend was left out while a distant enemy got in. *)
Lemma friends_keep_majority exact K rows c x z a b near :
  (0 < K)%nat -> HasMargin exact K rows c x a b ->
  (forall f e, In f rows -> In e rows -> exact x (fst f) <= a -> b <= exact x (fst e) ->
     exact z (fst f) < exact z (fst e)) ->
  IsExactNearestSet exact K rows z near -> IsPlurality c (map snd near).
Proof.
  intros HK [Hfriends Henemies] Hapart (Hlen & far & Hsplit & Hle). set (m := (K / 2 + 1)%nat) in *.
  assert (Hm : (K < 2 * m /\ m <= K)%nat).
  { pose proof (Nat.div_mod K 2). pose proof (Nat.mod_upper_bound K 2). lia. }
  clearbody m. apply majority_wins. rewrite count_labels, map_length.
  set (friend := fun r : rational_row => (snd r =? c)%nat) in *.
  set (enemy := fun r : rational_row => negb (snd r =? c)%nat) in *.
  destruct (le_lt_dec m (length (filter friend near))) as [| Hfew]; [lia | exfalso].
  destruct (left_out friend (fun r => Qle_bool (exact x (fst r)) a) _ _ _ Hsplit)
    as (f & Hf & Hfa%Qle_bool_iff); [lia |].
  destruct (let_in enemy (fun r => negb (Qle_bool b (exact x (fst r)))) _ _ _ Hsplit)
    as (e & He & Heb%negb_false_iff%Qle_bool_iff).
  - pose proof (filter_length_split friend near : (_ + length (filter enemy near) = _)%nat).
    rewrite Hsplit, app_length in Hlen. destruct far; [easy | simpl in Hlen; lia].
  - apply (Qle_not_lt _ _ (Hle e f He Hf)), Hapart; eauto using in_left_part, in_right_part.
Qed.

Section Margin.
  Variables (k K : nat) (rows near : list rational_row) (c : label) (x z : list Q) (a b : Q).
  Hypothesis K_positive : (0 < K)%nat.
  Hypothesis equal_lengths : forall r, In r rows -> length (fst r) = k.
  Hypothesis x_length : length x = k.
  Hypothesis z_length : length z = k.

  (** For any metric on rational points, every valid nearest set votes [c] at every [z] with
      2 D(x, z) < b - a. *)
  Theorem rational_margin_bound : forall exact,
    IsExactMetric k exact -> HasMargin exact K rows c x a b -> 2 * exact x z < b - a ->
    IsExactNearestSet exact K rows z near -> IsPlurality c (map snd near).
  Proof.
    intros exact [Hcomm Htriangle] Hmargin Hz.
    apply (friends_keep_majority _ _ _ _ _ _ _ _ _ K_positive Hmargin).
    intros f e Hf%equal_lengths He%equal_lengths Hfa Heb. pose proof (Hcomm x z).
    pose proof (Htriangle z x _ z_length x_length Hf).
    pose proof (Htriangle x z _ x_length z_length He). lra.
  Qed.

  (** The margin bound holds for Euclidean distance between rational points, stated on the squares. *)
  Theorem rational_margin_bound_euclidean :
    HasMargin exact_sq_euclidean K rows c x a b -> RootsSumBelow a (4 * exact_sq_euclidean x z) b ->
    IsExactNearestSet exact_sq_euclidean K rows z near -> IsPlurality c (map snd near).
  Proof.
    intros Hmargin [Hslack Hroots].
    apply (friends_keep_majority _ _ _ _ _ _ _ _ _ K_positive Hmargin).
    intros [f ?] [e ?] Hf%equal_lengths He%equal_lengths Hfa Heb. cbn [fst] in *.
    apply Qnot_le_lt. intros Hovertaken.
    pose proof (exact_sq_nonnegative x f). pose proof (exact_sq_nonnegative x z).
    pose proof (exact_sq_comm z x). set (t := exact_sq_euclidean x z) in *.
    (* The weights are those of [margin_weights]. *)
    set (p := b + 3 * a - 4 * t). set (q := b - a).
    assert (0 < p /\ 0 < q) as [Hp Hq] by (unfold p, q; lra).
    assert (Hgap : (p + 2 * q) * (2 * p * t + q * a) < p * q * b).
    { apply (Qmult_lt_l _ _ (b + a - 2 * t)) in Hroots; unfold p, q; lra. }
    clearbody p q.
    assert (Hfriend : p * q * exact_sq_euclidean z f <= (p + q) * (p * t + q * a))
      by (apply (exact_sq_legs p q k z x f); auto; lra).
    assert (Henemy : (p + q) * q * exact_sq_euclidean x e <=
                     (p + q + q) * ((p + q) * t + q * exact_sq_euclidean z f))
      by (apply (exact_sq_legs (p + q) q k x z e); auto; unfold t; lra).
    apply (Qmult_le_l _ _ (p * (p + q) * q)) in Heb; [| repeat apply Qmult_lt_0_compat; lra].
    apply (Qmult_le_l _ _ (p + 2 * q)) in Hfriend; [| lra].
    apply (Qmult_le_l _ _ p Hp) in Henemy. apply (Qmult_lt_l _ _ (p + q)) in Hgap; lra.
  Qed.
End Margin.

(** ** Separated sets *)

(** Rows with different labels are at least [gap] apart: [is_separated] for rational points. *)
Definition IsSeparatedBy (exact : rational_metric) (gap : Q) (rows : list rational_row) : Prop :=
  forall a b, In a rows -> In b rows -> snd a <> snd b -> gap <= exact (fst a) (fst b).

Lemma exact_nearest_shares_label exact gap rows p c z near :
  IsSeparatedBy exact gap rows -> In (p, c) rows ->
  (forall e, In e rows -> exact z (fst e) <= exact z p -> exact p (fst e) < gap) ->
  IsExactNearestSet exact 1 rows z near -> map snd near = [c].
Proof.
  intros Hsep Hp Hclose (Hlen & far & Hsplit & Hle).
  destruct rows as [| first rest]; [easy |]. destruct near as [| e [|]]; try easy.
  assert (He : In e (first :: rest)) by (rewrite Hsplit; now left).
  specialize (Hsep _ _ Hp He). rewrite Hsplit in Hp. destruct Hp as [-> | Hfar]; [easy |].
  specialize (Hclose e He (Hle e _ (in_eq _ _) Hfar)). simpl in *.
  destruct (Nat.eq_dec c (snd e)) as [-> | ?%Hsep]; [easy | lra].
Qed.

Section Separated.
  Variables (k : nat) (rows near : list rational_row) (p x z : list Q) (c : label).
  Hypothesis equal_lengths : forall r, In r rows -> length (fst r) = k.
  Hypothesis x_length : length x = k.
  Hypothesis z_length : length z = k.
  Hypothesis p_is_a_row : In (p, c) rows.

  Let p_length : length p = k := equal_lengths _ p_is_a_row.

  (** On r-separated rational rows, 1-NN gives a row's label everywhere closer than r to it. *)
  Theorem rational_separated_nearest_label : forall exact r,
    IsExactMetric k exact -> IsSeparatedBy exact (2 * r) rows -> exact p z < r ->
    IsExactNearestSet exact 1 rows z near -> map snd near = [c].
  Proof.
    intros exact r [Hcomm Htriangle] Hsep Hz.
    apply (exact_nearest_shares_label _ _ _ p _ _ _ Hsep p_is_a_row).
    intros e He%equal_lengths. pose proof (Hcomm z p).
    pose proof (Htriangle p z (fst e) p_length z_length He). lra.
  Qed.

  (** So a rational query at t from a row keeps that row's label under any move shorter than r - t. *)
  Theorem rational_separated_radius : forall exact r,
    IsExactMetric k exact -> IsSeparatedBy exact (2 * r) rows -> exact x z < r - exact p x ->
    IsExactNearestSet exact 1 rows z near -> map snd near = [c].
  Proof.
    intros exact r Hmetric Hsep Hz. apply (rational_separated_nearest_label exact r); auto.
    pose proof (proj2 Hmetric p x z p_length x_length z_length). lra.
  Qed.

  (** Euclidean 1-NN is also constant within r of each rational row. [r2] is the square of r. *)
  Theorem rational_separated_nearest_label_euclidean : forall r2,
    IsSeparatedBy exact_sq_euclidean (4 * r2) rows -> exact_sq_euclidean p z < r2 ->
    IsExactNearestSet exact_sq_euclidean 1 rows z near -> map snd near = [c].
  Proof.
    intros r2 Hsep Hz. apply (exact_nearest_shares_label _ _ _ p _ _ _ Hsep p_is_a_row).
    intros e He%equal_lengths. pose proof (exact_sq_comm z p).
    pose proof (exact_sq_triangle 1 1 k p z (fst e) p_length z_length He). lra.
  Qed.

  (** And so a rational query at Euclidean distance t from a row has a radius of at least r - t,
      even where r and t are irrational. *)
  Theorem rational_separated_radius_euclidean : forall r2,
    IsSeparatedBy exact_sq_euclidean (4 * r2) rows ->
    RootsSumBelow (exact_sq_euclidean p x) (exact_sq_euclidean x z) r2 ->
    IsExactNearestSet exact_sq_euclidean 1 rows z near -> map snd near = [c].
  Proof.
    intros r2 Hsep Hz. apply (rational_separated_nearest_label_euclidean _ Hsep).
    now apply (exact_sq_two_legs k p x z).
  Qed.
End Separated.

(** Each pair of row numbers is a conflict, and no row is in two pairs. *)
Definition IsMatching (exact : rational_metric) (gap : Q) (rows : list rational_row)
    (pairs : list (nat * nat)) : Prop :=
  NoDup (map fst pairs ++ map snd pairs) /\
  forall i j, In (i, j) pairs -> exists a b,
    nth_error rows i = Some a /\ nth_error rows j = Some b /\
    snd a <> snd b /\ exact (fst a) (fst b) < gap.

(** A matching of m conflicts among n rational rows shows that no separated subset has more than
    n - m of them. *)
Theorem rational_matching_bound : forall exact gap rows pairs kept subset,
  IsMatching exact gap rows pairs ->
  NoDup kept -> map (nth_error rows) kept = map Some subset -> IsSeparatedBy exact gap subset ->
  (length subset <= length rows - length pairs)%nat.
Proof.
  intros * [Honce Hconflicts] Hkept Hsubset Hsep.
  assert (Hrow : forall i, In i kept -> exists r, nth_error rows i = Some r /\ In r subset).
  { intros i Hi%(in_map (nth_error rows)). rewrite Hsubset, in_map_iff in Hi.
    destruct Hi as (r & <- & ?). eauto. }
  destruct (one_dropped_from_each_pair kept pairs) as (dropped & <- & Hout & Hcount).
  { intros i j (a & b & Ea & Eb & Hdiffer & Hclose)%Hconflicts [(a' & ? & ?)%Hrow (b' & ? & ?)%Hrow].
    apply (Qlt_not_le _ _ Hclose), Hsep; congruence. }
  enough (H : (length (kept ++ dropped) <= length (seq 0 (length rows)))%nat).
  { apply (f_equal (@length _)) in Hsubset. rewrite app_length, seq_length, !map_length in *. lia. }
  apply NoDup_incl_length.
  - rewrite no_dup_by_counts in *. intros i.
    specialize (Hkept i). specialize (Hout i). specialize (Hcount i). specialize (Honce i).
    rewrite count_app. rewrite !count_pos in Hout. unfold label in *. lia.
  - intros i Hi. apply in_seq. split; [lia |]. apply nth_error_Some.
    apply in_app_or in Hi as [(r & -> & _)%Hrow | Hi%count_pos]; [easy |].
    assert (In i (map fst pairs ++ map snd pairs)) as [H | H]%in_app_or
      by (apply count_pos; specialize (Hcount i); unfold label in *; lia);
      apply in_map_iff in H as ([? ?] & <- & (a & b & ? & ? & _)%Hconflicts); simpl; congruence.
Qed.

(** The hypotheses can be met. From 0 the friend is at 1/4 and the enemy at 3/2, so a Euclidean
    move is safe up to 5/8, where the two tie. *)
Example safe_below_five_eighths :
  HasMargin exact_sq_euclidean 1 [([-1 # 4], 7%nat); ([3 # 2], 8%nat)] 7%nat [0] (1 # 16) (9 # 4) /\
  RootsSumBelow (1 # 16) (4 * exact_sq_euclidean [0] [0.624]) (9 # 4) /\
  ~ RootsSumBelow (1 # 16) (4 * exact_sq_euclidean [0] [0.625]) (9 # 4).
Proof. repeat split; try easy. now intros []. Qed.
