(** * Scores computed in integers, from dense or sparse rows *)

From KNN Require Export Claims.
Local Open Scope Z_scope.

Definition inner (v w : list Z) : Z := sum (map2 Z.mul v w).

Definition stretch (factor : positive) (x : list Z) : list Z :=
  if (factor =? 1)%positive then x else map (Z.mul (Zpos factor)) x.

(** The other metrics go by the products of coordinates. *)
Definition goes_by_gaps (m : metric) : bool :=
  match m with Cosine | InnerProduct | Jaccard => false | _ => true end.

(** The numerator of the score of two points with these gaps. *)
Definition size (m : metric) (gaps : list Z) : Z :=
  match m with
  | Euclidean => inner gaps gaps
  | Manhattan => sum (map Z.abs gaps)
  | Chebyshev => maximum (map Z.abs gaps)
  | Hamming => Z.of_nat (length (filter (Z.ltb 0) (map Z.abs gaps)))
  | Cosine | InnerProduct | Jaccard => 0
  end.

(** Its denominator, for points over the denominator [d]. *)
Definition unit_of (m : metric) (d : positive) (columns : nat) : positive :=
  match m with Euclidean => d * d | Hamming => Pos.of_nat columns | _ => d end.

Definition apart (m : metric) (v w : list Z) : Z := size m (map2 Z.sub v w).

(** The same for sparse points, where [value] is [lookup q] and [whole] the size of [q]. A sum
    starts from [whole], and is corrected in the columns that [x] has. *)
Definition sparse_apart (m : metric) (factor : positive) (q : sparse) (value : nat -> Z)
    (whole : Z) (x : sparse) : Z :=
  let facing := map value (map fst x) in
  let at_x := apart m facing (stretch factor (map snd x)) in
  match m with
  | Chebyshev => Z.max at_x (apart m (map snd q) (stretch factor (map (lookup x) (map fst q))))
  | _ => whole + at_x - size m facing
  end.

(** From q.x, q.q and the values of x. *)
Definition cosine_score (qx qq : Z) (x : list Z) : Q :=
  if qx =? 0 then 1%Q else
  let both := qq * inner x x in (both - qx * Z.abs qx) # Z.to_pos both.

Definition both_nonzero (a b : Z) : Z := if a * b =? 0 then 0 else 1.

(** The inner product, or under Jaccard the number of columns that are nonzero in both. *)
Definition overlap (m : metric) (v w : list Z) : Z :=
  match m with Jaccard => sum (map2 both_nonzero v w) | _ => inner v w end.

(** From the overlaps of q with x and with itself, and the values of x.
    [d] is the product of their denominators. *)
Definition overlap_score (m : metric) (d : positive) (qx qq : Z) (x : list Z) : Q :=
  match m with
  | InnerProduct => - qx # d
  | Jaccard => let either := qq + overlap m x x - qx in (either - qx) # Z.to_pos either
  | _ => cosine_score qx qq x
  end.

(** The score of each row, by its number. *)
Definition measure (data : training) (m : metric) (q : sparse) (factor : positive) : nat -> Q :=
  let denominator := unit_of m (scale data * factor) (width data) in
  let of_products := (scale data * factor * scale data)%positive in
  match cells data with
  | Dense rows =>
      let v := expand (width data) q in
      if goes_by_gaps m then fun i => apart m v (stretch factor (nth i rows [])) # denominator
      else
        let qq := overlap m v v in
        fun i => let x := nth i rows [] in overlap_score m of_products (overlap m v x) qq x
  | Sparse rows =>
      let value := lookup q in
      if goes_by_gaps m then
        let whole := size m (map snd q) in
        fun i => sparse_apart m factor q value whole (nth i rows []) # denominator
      else
        let qq := overlap m (map snd q) (map snd q) in
        fun i => let x := nth i rows [] in let values := map snd x in
                 overlap_score m of_products (overlap m (map value (map fst x)) values) qq values
  end.

Definition fits (columns : nat) (x : sparse) : bool :=
  no_repeats (map fst x) && forallb (fun j => j <? columns)%nat (map fst x).

(** Each label has a row, and each row has the data's width. *)
Definition well_formed (data : training) : bool :=
  match cells data with
  | Dense rows =>
      (length rows =? row_count data)%nat && forallb (fun x => length x =? width data)%nat rows
  | Sparse rows => (length rows =? row_count data)%nat && forallb (fits (width data)) rows
  end.

(** ** Dense rows *)

Lemma stretch_spec factor x : stretch factor x = map (Z.mul (Zpos factor)) x.
Proof.
  unfold stretch. destruct (Pos.eqb_spec factor 1) as [-> |]; [| easy].
  rewrite <- (map_id x) at 1. apply map_ext. lia.
Qed.

Definition term (m : metric) (a : Z) : Z :=
  match m with
  | Euclidean => a * a
  | Manhattan | Chebyshev => Z.abs a
  | Hamming => Z.min (Z.abs a) 1
  | Cosine | InnerProduct | Jaccard => 0
  end.

Lemma size_cons m a l : size m (a :: l) =
  match m with Chebyshev => Z.max (term m a) (size m l) | _ => term m a + size m l end.
Proof.
  destruct m; try reflexivity. cbn [size map filter term].
  destruct (Z.ltb_spec 0 (Z.abs a)); cbn [length]; lia.
Qed.

Lemma size_nil m : size m [] = 0.
Proof. now destruct m. Qed.

Lemma size_nonnegative m l : 0 <= size m l.
Proof. induction l; [now rewrite size_nil | rewrite size_cons; destruct m; cbn [term]; nia]. Qed.

Lemma plus_over a b d : ((a # d) + (b # d) == (a + b) # d)%Q.
Proof. apply Qinv_plus_distr. Qed.

Lemma le_over a b d : (a # d <= b # d)%Q <-> a <= b.
Proof. unfold Qle. simpl. nia. Qed.

Lemma gap_over a b d : (Qabs ((a # d) - (b # d)) == Z.abs (a - b) # d)%Q.
Proof. unfold Qminus, Qopp. cbn [Qnum Qden]. now rewrite plus_over. Qed.

Lemma over_stretch d factor x : Forall2 Qeq (over d x) (over (d * factor) (stretch factor x)).
Proof.
  rewrite stretch_spec. induction x; constructor; [| easy]. unfold Qeq. cbn [Qnum Qden]. lia.
Qed.

Lemma over_length d v : length (over d v) = length v.
Proof. apply map_length. Qed.

Lemma over_same d x : Forall2 Qeq (over d x) (over d x).
Proof. induction x; now constructor. Qed.

(** [y] is any vector with the values of [w] over [d]. *)
Lemma score_over m d v w y : goes_by_gaps m = true -> Forall2 Qeq y (over d w) ->
  (score m (over d v) y == apart m v w # unit_of m d (length v))%Q.
Proof.
  intros Hm Hy. unfold apart, score. rewrite over_length. generalize (length v) as k. intros k.
  revert w y Hy. induction v as [| a v IH]; intros w y Hy; [now destruct m |].
  destruct w as [| b w]; inversion_clear Hy as [| c ? y' ? Hc Hy']; [now destruct m |].
  specialize (IH w y' Hy'). cbn [map2 over map]. fold (over d v). rewrite size_cons.
  revert IH. generalize (size m (map2 Z.sub v w)) as s. intros s.
  destruct m; [| | | | easy..];
    cbn [exact_sq_euclidean exact_manhattan exact_chebyshev exact_hamming term unit_of]; intros IH.
  - now rewrite IH, Hc, gap_over, <- plus_over, <- Z.abs_square.
  - now rewrite IH, Hc, gap_over, plus_over.
  - rewrite IH, Hc, gap_over. apply Z.max_case_strong; intros H%(le_over _ _ d);
      [now apply Q.max_l | now apply Q.max_r].
  - rewrite Qmult_plus_distr_l, IH, <- plus_over. apply Qplus_inj_r.
    assert (H : Qeq_bool (a # d) c = true <-> a = b)
      by (rewrite Qeq_bool_iff, Hc; unfold Qeq; cbn [Qnum Qden]; nia).
    destruct (Qeq_bool _ _); [replace (Z.min _ 1) with 0 by lia | replace (Z.min _ 1) with 1 by lia];
      reflexivity.
Qed.

Lemma dot_over d e : forall v w, (dot (over d v) (over e w) == inner v w # (d * e))%Q.
Proof.
  unfold over. induction v as [| a v IH]; intros [| b w]; try reflexivity.
  cbn [map dot]. rewrite (IH w). apply plus_over.
Qed.

Lemma cosine_over d e v w :
  (score Cosine (over d v) (over e w) == cosine_score (inner v w) (inner v v) w)%Q.
Proof.
  unfold score, cosine_score. destruct (Z.eqb_spec (inner v w) 0) as [E | Hvw].
  - rewrite key_of_orthogonal by now rewrite dot_over, E. unfold Qdiv. ring.
  - destruct (zero_cases (over d v) (over e w)) as [H%dot_either_zero | (_ & Hv & Hw)].
    { rewrite dot_over in H. unfold Qeq in H. simpl in H. lia. }
    unfold cosine_key, signed_square. rewrite !dot_over in *. unfold Qlt in Hv, Hw.
    destruct (inner v v) as [| vv |], (inner w w) as [| ww |]; try easy.
    change (Z.to_pos (Zpos vv * Zpos ww)) with (vv * ww)%positive.
    unfold Qeq, Qminus, Qdiv, Qplus, Qopp, Qmult, Qinv, Qabs. cbn [Qnum Qden]. lia.
Qed.

Lemma shared_over d e : forall v w, shared_columns (over d v) (over e w) = overlap Jaccard v w.
Proof.
  unfold over. induction v as [| a v IH]; intros [| b w]; try reflexivity.
  cbn [map shared_columns]. rewrite (IH w). now destruct a, b.
Qed.

Lemma overlap_over m d e v w : goes_by_gaps m = false ->
  (score m (over d v) (over e w) == overlap_score m (d * e) (overlap m v w) (overlap m v v) w)%Q.
Proof.
  destruct m; try discriminate; intros _; [apply cosine_over | |]; cbn [score].
  - unfold inner_product_dist. now rewrite dot_over.
  - unfold jaccard_dist. now rewrite !shared_over.
Qed.

(** ** Sparse rows *)

Lemma lookup_absent x j : ~ In j (map fst x) -> lookup x j = 0.
Proof.
  induction x as [| [c a] x IH]; simpl; [easy |]. destruct (Nat.eqb_spec j c); intuition congruence.
Qed.

Lemma fits_spec columns x :
  fits columns x = true <-> NoDup (map fst x) /\ incl (map fst x) (seq 0 columns).
Proof.
  unfold fits, incl. rewrite andb_true_iff, no_repeats_spec, forallb_forall.
  apply and_iff_compat_l. setoid_rewrite in_seq. setoid_rewrite Nat.ltb_lt.
  split; intros H j ?%H; lia.
Qed.

Lemma values_by_lookup columns x : fits columns x = true -> map snd x = map (lookup x) (map fst x).
Proof.
  intros [H _]%fits_spec. induction x as [| [c a] x IH]; [easy |]. inversion_clear H. simpl.
  rewrite Nat.eqb_refl, IH by easy. f_equal. apply map_ext_in. intros j Hj.
  destruct (Nat.eqb_spec j c); [now subst | easy].
Qed.

(** A sum may leave out the terms that are 0. *)
Lemma sum_of_support (f : nat -> Z) : forall part whole, NoDup part -> NoDup whole ->
  incl part whole -> (forall j, ~ In j part -> In j whole -> f j = 0) ->
  sum (map f whole) = sum (map f part).
Proof.
  induction part as [| j part IH]; intros whole Hpart Hwhole Hincl Hzero.
  - clear Hwhole Hincl. induction whole; simpl in *; [easy |]. rewrite Hzero, IHwhole; auto.
  - destruct (in_split j whole) as (a & b & ->); [auto with datatypes |].
    apply NoDup_remove in Hwhole as [Hrest Hj]. inversion_clear Hpart. simpl.
    rewrite <- (IH (a ++ b)); auto.
    + clear. induction a; simpl in *; lia.
    + intros i Hi. specialize (Hincl i (or_intror Hi)). rewrite in_app_iff in *. simpl in Hincl.
      intuition congruence.
    + intros i Hi Hin. apply Hzero; [simpl; intuition congruence |].
      rewrite in_app_iff in *. simpl. tauto.
Qed.

Lemma sum_of_stored (f : nat -> Z) columns x : fits columns x = true ->
  (forall j, lookup x j = 0 -> f j = 0) -> sum (map f (seq 0 columns)) = sum (map f (map fst x)).
Proof. intros []%fits_spec ?. apply sum_of_support; auto using seq_NoDup, lookup_absent. Qed.

Lemma overlap_sparse m columns (value : nat -> Z) x : fits columns x = true ->
  overlap m (map value (seq 0 columns)) (expand columns x) =
  overlap m (map value (map fst x)) (map snd x).
Proof.
  intros Hx. unfold overlap, inner, expand. rewrite (values_by_lookup _ _ Hx), !map2_map.
  destruct m; (apply sum_of_stored; [easy |]); intros j ->; unfold both_nonzero;
    now rewrite Z.mul_0_r.
Qed.

Lemma overlap_self_sparse m columns x : fits columns x = true ->
  overlap m (expand columns x) (expand columns x) = overlap m (map snd x) (map snd x).
Proof.
  intros Hx. unfold expand at 1. now rewrite overlap_sparse, <- (values_by_lookup _ _ Hx).
Qed.

Lemma size_is_sum m (f : nat -> Z) l : m <> Chebyshev ->
  size m (map f l) = sum (map (fun j => term m (f j)) l).
Proof.
  intros Hm. induction l; [apply size_nil |]. cbn [map]. rewrite size_cons, IHl. now destruct m.
Qed.

Lemma largest_le (f : nat -> Z) l top :
  size Chebyshev (map f l) <= top <-> 0 <= top /\ forall j, In j l -> Z.abs (f j) <= top.
Proof.
  rewrite <- Forall_forall. induction l; [simpl; intuition |].
  cbn [map]. rewrite size_cons, Z.max_lub_iff, IHl, Forall_cons_iff. simpl. tauto.
Qed.

Lemma sparse_apart_spec m factor columns q x : fits columns q = true -> fits columns x = true ->
  sparse_apart m factor q (lookup q) (size m (map snd q)) x =
  apart m (expand columns q) (stretch factor (expand columns x)).
Proof.
  intros Hq Hx. unfold sparse_apart, apart, expand.
  rewrite (values_by_lookup _ _ Hq), (values_by_lookup _ _ Hx), !stretch_spec.
  rewrite !(map_map (lookup x)), !map2_map.
  set (gap := fun j => lookup q j - Zpos factor * lookup x j).
  assert (Hsums : m <> Chebyshev ->
    size m (map (lookup q) (map fst q)) + size m (map gap (map fst x))
    - size m (map (lookup q) (map fst x)) = size m (map gap (seq 0 columns))).
  { intros Hm. rewrite !size_is_sum by easy.
    assert (Hminus : forall (f g : nat -> Z) l,
      sum (map (fun j => f j - g j) l) = sum (map f l) - sum (map g l))
      by (induction l; simpl; lia).
    rewrite <- (sum_of_stored _ _ _ Hq) by (intros j ->; now destruct m).
    pose proof (sum_of_stored (fun j => term m (gap j) - term m (lookup q j)) _ _ Hx) as H.
    rewrite !Hminus in H. lapply H; [lia |]. intros j E. unfold gap.
    rewrite E, Z.mul_0_r, Z.sub_0_r. lia. }
  destruct m; try now apply Hsums. clear Hsums.
  apply fits_spec in Hq as [_ Hq], Hx as [_ Hx].
  assert (Hsame : forall a b, (forall top, a <= top <-> b <= top) -> a = b)
    by (intros a b H; pose proof (H a); pose proof (H b); lia).
  apply Hsame. intros top. rewrite Z.max_lub_iff, !largest_le. split; [| intuition].
  intros [[? Hatx] [_ Hatq]]. split; [easy |]. intros j _.
  destruct (in_dec Nat.eq_dec j (map fst x)), (in_dec Nat.eq_dec j (map fst q)); auto.
  unfold gap. now rewrite !lookup_absent.
Qed.

(** ** Either layout *)

Lemma expand_length columns x : length (expand columns x) = columns.
Proof. unfold expand. now rewrite map_length, seq_length. Qed.

Lemma numerators_length data i :
  well_formed data = true -> (i < row_count data)%nat -> length (numerators data i) = width data.
Proof.
  unfold well_formed, numerators. destruct (cells data); [| auto using expand_length].
  rewrite andb_true_iff, Nat.eqb_eq, forallb_forall. intros [<- H] Hi.
  now apply Nat.eqb_eq, H, nth_In.
Qed.

Lemma score_of_row data m v factor i : goes_by_gaps m = true ->
  (score m (over (scale data * factor) v) (point data i) ==
   apart m v (stretch factor (numerators data i)) # unit_of m (scale data * factor) (length v))%Q.
Proof. intros. now apply score_over, over_stretch. Qed.

Lemma measure_spec data m q factor i : well_formed data = true -> fits (width data) q = true ->
  (measure data m q factor i ==
   score m (over (scale data * factor) (expand (width data) q)) (point data i))%Q.
Proof.
  intros Hdata Hq. destruct (goes_by_gaps m) eqn:Hm;
    [rewrite score_of_row, expand_length by easy | unfold point; rewrite overlap_over by easy];
    unfold measure, numerators, well_formed in *; rewrite Hm; destruct (cells data) as [rows | rows];
    try reflexivity.
  all: assert (Hx : fits (width data) (nth i rows []) = true)
    by (apply andb_prop in Hdata as [_ H]; rewrite forallb_forall in H;
        destruct (nth_in_or_default i rows []) as [| ->]; auto).
  - now rewrite <- sparse_apart_spec.
  - unfold overlap_score, cosine_score. change inner with (overlap Cosine).
    rewrite !overlap_self_sparse, <- (overlap_sparse _ _ _ _ Hx) by easy. reflexivity.
Qed.

Lemma score_nonnegative m d e v w : goes_by_gaps m = true \/ m = Jaccard ->
  (0 <= score m (over (d * e) v) (over d w))%Q.
Proof.
  intros [Hm | ->]; [| apply jaccard_dist_range].
  rewrite (score_over _ _ _ _ _ Hm (over_stretch d e w)).
  pose proof (size_nonnegative m (map2 Z.sub v (stretch e w))). unfold Qle, apart. simpl. lia.
Qed.

Lemma manhattan_nonnegative : forall v w, (0 <= exact_manhattan v w)%Q.
Proof.
  induction v as [| a v IH]; intros [| b w]; try easy. cbn [exact_manhattan].
  specialize (IH w). pose proof (Qabs_nonneg (a - b)). lra.
Qed.

Lemma manhattan_zero : forall v w, length v = length w ->
  (exact_manhattan v w == 0)%Q <-> Forall2 Qeq v w.
Proof.
  induction v as [| a v IH]; intros [| b w]; try easy. intros [= H%IH]. cbn [exact_manhattan].
  pose proof (manhattan_nonnegative v w). apply Qabs_case; intros;
    (split; [constructor; [| apply H]; lra | intros E; inversion_clear E as [| ? ? ? ? ? Hrest]; rewrite <- H in Hrest; lra]).
Qed.

(** ** Scores and the real cosine distance *)

(** Under cosine, scores compare with each other and with lengths as the real distances do. *)
Theorem cosine_score_orders : forall q x y dx dy r,
  IsCosineDistance q x dx -> IsCosineDistance q y dy ->
  ((dx <= dy)%real <-> (score Cosine q x <= score Cosine q y)%Q) /\
  ((dx <= of_Q r)%real <-> (score Cosine q x <= as_score Cosine r)%Q).
Proof.
  intros q x y dx dy r Hx%cosine_by_key Hy%cosine_by_key. simpl.
  rewrite <- (one_minus_le dy), <- (one_minus_le (of_Q r)), (signed_root_le _ _ _ _ Hy Hx).
  rewrite (signed_root_le _ _ _ _ (one_minus_rational r) Hx). lra.
Qed.
