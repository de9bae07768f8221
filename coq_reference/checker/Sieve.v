(** * A sieve that scores many rows at once

    The rows are rounded to a coarse grid, and each column is packed into one integer, with a lane
    of 32 bits for each row. One multiplication for each column then gives every row's squared
    Euclidean distance on the grid, and the top bit of a lane says whether it is within a bound.
    Where the grid lies is a guess, and a bad guess only lets more rows through. *)

From KNN Require Export Measure.
Local Open Scope Z_scope.

(** The grid runs from 0 to this on each axis, so that a squared distance fits in 30 bits. *)
Definition grid_top (columns : nat) : Z := Z.sqrt (2 ^ 30 / Z.of_nat columns).

(** The place of [a] on an axis whose grid runs from [low] to [low + span]. *)
Definition coarsen (top span low a : Z) : Z :=
  let c := (a - low) * top / span in if c <? 0 then 0 else if top <? c then top else c.

Record sieve := {
  sifted : list nat; grid_lows : list Z; grid_span : positive;
  packed_columns : list Z; packed_squares : Z; packed_ones : Z }.

Definition sieve_on (lows : list Z) (span : positive) (place : nat -> list Z) (rows : list nat) : sieve :=
  let on_grid := coarsen (grid_top (length lows)) (Zpos span) in
  let coarse := map (fun i => map2 on_grid lows (place i)) rows in
  {| sifted := rows; grid_lows := lows; grid_span := span;
     packed_columns := map (fun j => pack (map (fun c => nth j c 0) coarse)) (seq 0 (length lows));
     packed_squares := pack (map (fun c => inner c c) coarse);
     packed_ones := pack (map (fun _ => 1) coarse) |}.

(** Up to [wanted] of the rows, evenly spaced. *)
Definition sample (wanted : Z) (rows : list nat) : list nat :=
  let n := Z.of_nat (length rows) in
  let taken := Z.min wanted n in
  map (fun k => nth (Z.abs_nat (Z.of_nat k * n / taken)) rows 0%nat) (seq 0 (Z.abs_nat taken)).

(** The grid is twice as wide as a sample, so that a few outliers do not make it coarse. *)
Definition make_sieve (columns : nat) (place : nat -> list Z) (rows : list nat) : sieve :=
  let points := map place (sample 64 rows) in
  let values := map (fun j => map (fun x => nth j x 0) points) (seq 0 columns) in
  let lows := map (fun column => fold_left Z.min column (nth 0 column 0)) values in
  let spread := maximum (map2 (fun low column => fold_left Z.max column low - low) lows values) in
  sieve_on (map (fun low => low - spread / 2) lows) (Z.to_pos (2 * spread)) place rows.

(** A bound on the squared distance on the grid, for points whose squared Euclidean distance is at
    most [squared]. Rounding adds less than 1 to each gap, and for any positive t
    (g + 1)^2 <= (1 + 1/t) g^2 + (1 + t). This t is about the best. *)
Definition after_rounding (columns top span squared : Z) : Z :=
  let exact := squared * (top * top) / (span * span) + 1 in
  let t := Z.sqrt (exact / columns) + 1 in
  (t + 1) * exact / t + (t + 1) * columns.

(** The same for points that are at most [limit] apart under [m]. *)
Definition grid_limit (m : metric) (columns top span limit : Z) : Z :=
  match m with
  | Euclidean => after_rounding columns top span limit
  | Manhattan => after_rounding columns top span (limit * limit)
  | Chebyshev => after_rounding columns top span (columns * (limit * limit))
  | Hamming => limit * (top * top)
  | Cosine => columns * (top * top)
  end.

(** The rows that, stretched by [factor], may be at most [limit] apart from [v]. A row's lane holds
    2^31 + bound - |u - c|^2, where [u] and [c] are the places of [v] and of the row on the grid. *)
Definition sift (m : metric) (factor : positive) (v : list Z) (limit : Z) (s : sieve) : list nat :=
  let columns := length (grid_lows s) in
  let top := grid_top columns in
  let span := Zpos (factor * grid_span s) in
  let u := map2 (coarsen top span) (stretch factor (grid_lows s)) v in
  let bound := Z.max 0 (Z.min (2 ^ 30) (grid_limit m (Z.of_nat columns) top span limit)) in
  flagged ((2 ^ 31 + bound - inner u u) * packed_ones s + 2 * inner u (packed_columns s)
           - packed_squares s) (sifted s).

(** ** Lanes *)

(** [pack] for numbers of any size, which is linear. *)
Definition lanes (l : list Z) : Z := fold_right (fun a n => a + 2 ^ 32 * n) 0 l.

Lemma lanes_cons a l : lanes (a :: l) = a + 2 ^ 32 * lanes l.
Proof. reflexivity. Qed.

Lemma inner_cons a v b w : inner (a :: v) (b :: w) = a * b + inner v w.
Proof. reflexivity. Qed.

Lemma pack_lanes {A} (f : A -> Z) l :
  (forall a, In a l -> 0 <= f a < 2 ^ 32) -> pack (map f l) = lanes (map f l).
Proof.
  induction l as [| a l IH]; intros H; [easy |]. cbn [map].
  rewrite lanes_cons, <- IH by auto with datatypes. unfold pack. cbn [fold_right].
  now rewrite Z.mod_small by auto with datatypes.
Qed.

Lemma flagged_lanes {A} (f : A -> Z) l : (forall a, In a l -> 0 <= f a < 2 ^ 32) ->
  flagged (lanes (map f l)) l = filter (fun a => 2 ^ 31 <=? f a) l.
Proof.
  induction l as [| a l IH]; intros H; [easy |]. cbn [map flagged filter].
  rewrite lanes_cons, Z.mul_comm, Z.mod_add, Z.div_add, Z.mod_small, Z.div_small, Z.add_0_l, IH;
    auto with datatypes; easy.
Qed.

Lemma all_entries (c : list Z) : map (fun j => nth j c 0) (seq 0 (length c)) = c.
Proof. induction c; [easy |]. cbn [length seq map]. rewrite <- seq_shift, map_map. cbn. now f_equal. Qed.

Lemma inner_linear (f g : nat -> Z) k : forall js u,
  inner u (map (fun j => f j + k * g j) js) = inner u (map f js) + k * inner u (map g js).
Proof.
  induction js as [| j js IH]; intros [| a u]; try (cbn; lia). cbn [map]. rewrite !inner_cons, IH. lia.
Qed.

Lemma inner_lanes columns u coarse : (forall c, In c coarse -> length c = columns) ->
  inner u (map (fun j => lanes (map (fun c => nth j c 0) coarse)) (seq 0 columns)) =
  lanes (map (inner u) coarse).
Proof.
  induction coarse as [| c coarse IH]; intros H; cbn [map].
  - generalize (seq 0 columns). induction u as [| a u IHu]; intros [| j js]; try easy.
    cbn [map]. rewrite inner_cons, IHu. cbn. lia.
  - rewrite lanes_cons, <- IH by auto with datatypes. rewrite <- (f_equal (inner u) (all_entries c)).
    rewrite (H c) by now left. exact (inner_linear _ _ _ _ _).
Qed.

Lemma apart_cons m a v b w : apart m (a :: v) (b :: w) =
  match m with Chebyshev => Z.max (term m (a - b)) (apart m v w) | _ => term m (a - b) + apart m v w end.
Proof. apply size_cons. Qed.

Lemma apart_expanded : forall u c, length u = length c ->
  apart Euclidean u c = inner u u - 2 * inner u c + inner c c.
Proof.
  induction u as [| a u IH]; intros [| b c] [=]; [easy |].
  rewrite apart_cons, !inner_cons, IH by easy. cbn [term]. lia.
Qed.

(** ** The grid *)

Section Grid.
  Variables top span : Z.
  Hypotheses (top_sign : 0 <= top) (span_sign : 0 < span).
  Notation on_grid := (map2 (coarsen top span)).

  Lemma coarsen_clamps low a : coarsen top span low a = Z.max 0 (Z.min top ((a - low) * top / span)).
  Proof. unfold coarsen. cbv zeta. set (c := _ / _). destruct (Z.ltb_spec c 0), (Z.ltb_spec top c); lia. Qed.

  Lemma grid_entry : forall lows x j, 0 <= nth j (on_grid lows x) 0 <= top.
  Proof.
    induction lows as [| low lows IH]; intros [| a x] [| j]; cbn [map2 nth]; auto; try lia.
    rewrite coarsen_clamps. lia.
  Qed.

  Lemma grid_square : forall lows x,
    0 <= inner (on_grid lows x) (on_grid lows x) <= Z.of_nat (length lows) * (top * top).
  Proof.
    induction lows as [| low lows IH]; intros [| a x]; try (change (inner _ _) with 0; nia).
    cbn [map2 length]. rewrite inner_cons. specialize (IH x).
    pose proof (grid_entry [low] [a] 0%nat) as H. cbn [map2 nth] in H. nia.
  Qed.

  Lemma grid_gap_bounded low a b :
    term Euclidean (coarsen top span low a - coarsen top span low b) <= term Hamming (a - b) * (top * top).
  Proof.
    cbn [term]. destruct (Z.eq_dec a b) as [-> |]; [rewrite !Z.sub_diag; cbn; lia |].
    replace (Z.min _ 1) with 1 by lia. rewrite <- Z.abs_square, Z.mul_1_l.
    apply Z.square_le_mono_nonneg; rewrite ?coarsen_clamps; lia.
  Qed.

  Lemma grid_hamming : forall lows v x,
    apart Euclidean (on_grid lows v) (on_grid lows x) <=
    Z.min (apart Hamming v x) (Z.of_nat (length lows)) * (top * top).
  Proof.
    induction lows as [| low lows IH]; intros v x; pose proof (size_nonnegative Hamming (map2 Z.sub v x)) as Hs;
      [| destruct v as [| a v], x as [| b x]]; try (change (apart Euclidean _ _) with 0; unfold apart; nia).
    cbn [map2 length]. rewrite !apart_cons. eapply Z.le_trans;
      [apply Z.add_le_mono; [apply grid_gap_bounded | apply IH] |].
    rewrite <- Z.mul_add_distr_r. apply Z.mul_le_mono_nonneg_r; [nia | cbn [term]; lia].
  Qed.

  Lemma grid_gap low a b :
    Z.abs (coarsen top span low a - coarsen top span low b) * span <= Z.abs (a - b) * top + span.
  Proof.
    rewrite !coarsen_clamps.
    pose proof (Z.div_mod ((a - low) * top) span). pose proof (Z.mod_pos_bound ((a - low) * top) span).
    pose proof (Z.div_mod ((b - low) * top) span). pose proof (Z.mod_pos_bound ((b - low) * top) span).
    set (p := (a - low) * top / span) in *. set (q := (b - low) * top / span) in *.
    transitivity (Z.abs (p - q) * span); [apply Z.mul_le_mono_nonneg_r; clear - top_sign span_sign; lia |].
    rewrite <- (Z.abs_eq span), <- (Z.abs_eq top), <- !Z.abs_mul by lia. lia.
  Qed.

  Lemma grid_euclidean t : 0 < t -> forall lows v x,
    t * (span * span) * apart Euclidean (on_grid lows v) (on_grid lows x) <=
    (t + 1) * (apart Euclidean v x * (top * top) + t * (span * span) * Z.of_nat (length lows)).
  Proof.
    intros Ht. induction lows as [| low lows IH]; intros v x;
      pose proof (size_nonnegative Euclidean (map2 Z.sub v x) : 0 <= apart Euclidean v x) as Hs;
      [| destruct v as [| a v], x as [| b x]];
      try (change (apart Euclidean _ _) with 0 at 1; rewrite Z.mul_0_r;
           repeat first [apply Z.add_nonneg_nonneg | apply Z.mul_nonneg_nonneg]; lia).
    cbn [map2 length]. rewrite !apart_cons, Nat2Z.inj_succ. cbn [term]. specialize (IH v x). clear Hs.
    pose proof (grid_gap low a b) as H. rewrite <- (Z.abs_square (a - b)), <- (Z.abs_square (_ - _)).
    set (c := Z.abs (coarsen _ _ _ _ - _)) in *. assert (0 <= c) by apply Z.abs_nonneg.
    apply Z.square_le_mono_nonneg, (Z.mul_le_mono_nonneg_l _ _ t) in H; [| lia | now apply Z.mul_nonneg_nonneg; lia].
    pose proof (Z.square_nonneg (Z.abs (a - b) * top - t * span)) as Hsquare.
    revert H Hsquare. generalize (Z.abs (a - b)). clearbody c. intros. lia.
  Qed.

  Lemma after_rounding_spec lows v x squared : apart Euclidean v x <= squared ->
    apart Euclidean (on_grid lows v) (on_grid lows x) <= after_rounding (Z.of_nat (length lows)) top span squared.
  Proof.
    intros H%(Z.mul_le_mono_nonneg_r _ _ (top * top)); [| nia]. unfold after_rounding. cbv zeta.
    assert (Hspan : 0 < span * span) by nia.
    pose proof (Z.mul_succ_div_gt (squared * (top * top)) _ Hspan) as Hexact. rewrite <- Z.add_1_r in Hexact.
    set (exact := _ / _ + 1) in *. set (t := Z.sqrt _ + 1).
    assert (Ht : 0 < t) by (pose proof (Z.sqrt_nonneg (exact / Z.of_nat (length lows))); lia).
    pose proof (grid_euclidean t Ht lows v x) as Hgrid. clearbody t exact.
    rewrite <- Z.div_add by lia. apply Z.div_le_lower_bound, (Z.mul_le_mono_pos_l _ _ _ Hspan); [easy |].
    assert ((t + 1) * (apart Euclidean v x * (top * top)) <= (t + 1) * (span * span * exact))
      by (apply Z.mul_le_mono_nonneg_l; lia).
    lia.
  Qed.

  Lemma euclidean_by_manhattan l : size Euclidean l <= size Manhattan l * size Manhattan l.
  Proof.
    induction l as [| a l IH]; [easy |]. rewrite !size_cons. cbn [term].
    pose proof (size_nonnegative Manhattan l). nia.
  Qed.

  Lemma euclidean_by_chebyshev limit l :
    size Chebyshev l <= limit -> size Euclidean l <= Z.of_nat (length l) * (limit * limit).
  Proof.
    induction l as [| a l IH]; [easy |]. rewrite !size_cons. cbn [term length].
    intros [Ha%Z.square_le_mono_nonneg ?%IH]%Z.max_lub_iff; [rewrite Z.abs_square in Ha |]; lia.
  Qed.

  Lemma grid_limit_spec m lows v x limit : length v = length lows -> apart m v x <= limit ->
    apart Euclidean (on_grid lows v) (on_grid lows x) <= grid_limit m (Z.of_nat (length lows)) top span limit.
  Proof.
    intros Hv H. destruct m; cbn [grid_limit]; try apply after_rounding_spec;
      try (rewrite grid_hamming; apply Z.mul_le_mono_nonneg_r; [nia | lia]); [easy | |]; unfold apart in *.
    - rewrite euclidean_by_manhattan. apply Z.square_le_mono_nonneg; [apply size_nonnegative | easy].
    - rewrite (euclidean_by_chebyshev _ _ H), map2_length. apply Z.mul_le_mono_nonneg_r; [nia | lia].
  Qed.
End Grid.

Lemma grid_top_spec columns :
  0 <= grid_top columns /\ Z.of_nat columns * (grid_top columns * grid_top columns) <= 2 ^ 30 /\
  grid_top columns <= 2 ^ 30.
Proof.
  destruct columns as [| columns]; [easy |]. unfold grid_top. set (w := Z.of_nat _).
  assert (Hw : 0 < w) by lia. pose proof (Z.mul_div_le (2 ^ 30) w Hw).
  destruct (Z.sqrt_spec (2 ^ 30 / w)) as [? _]; [now apply Z.div_pos |].
  pose proof (Z.sqrt_nonneg (2 ^ 30 / w)). nia.
Qed.

Lemma grid_stretched top span factor : forall lows x,
  map2 (coarsen top (Zpos (factor * span))) (stretch factor lows) (stretch factor x) =
  map2 (coarsen top (Zpos span)) lows x.
Proof.
  intros lows x. rewrite !stretch_spec. revert x. induction lows as [| low lows IH]; intros [| a x]; try easy.
  cbn [map map2]. rewrite IH. unfold coarsen.
  now rewrite <- Z.mul_sub_distr_l, <- Z.mul_assoc, Pos2Z.inj_mul, Z.div_mul_cancel_l.
Qed.

(** ** The sieve *)

Lemma sift_on_grid m factor v limit lows span place rows :
  length v = length lows -> (forall i, In i rows -> length (place i) = length lows) ->
  exists passes, sift m factor v limit (sieve_on lows span place rows) = filter passes rows /\
    forall i, apart m v (stretch factor (place i)) <= limit -> passes i = true.
Proof.
  (* Idea: packing is linear, so the sum of packed columns is the packing of each row's sum. *)
  intros Hv Hrows. unfold sift, sieve_on. cbv zeta.
  cbn [sifted grid_lows grid_span packed_columns packed_squares packed_ones].
  destruct (grid_top_spec (length lows)) as (Htop & Hfits & Hsmall). set (top := grid_top _) in *.
  set (u := map2 _ (stretch _ _) v). set (bound := Z.max 0 _).
  set (c := fun i => map2 (coarsen top (Zpos span)) lows (place i)).
  assert (Hlows : length (stretch factor lows) = length lows) by now rewrite stretch_spec, map_length.
  assert (Hfar : forall i, 0 <= apart Euclidean u (c i) <= 2 ^ 30).
  { intros i. split; [apply size_nonnegative |]. unfold c, u.
    rewrite <- (grid_stretched _ span factor), grid_hamming, Hlows, <- Hfits by easy.
    apply Z.mul_le_mono_nonneg_r; [nia | lia]. }
  exists (fun i => 2 ^ 31 <=? 2 ^ 31 + bound - apart Euclidean u (c i)). split.
  - rewrite <- flagged_lanes by (intros i _; specialize (Hfar i); lia). f_equal.
    assert (Hc : forall i, In i rows -> length (c i) = length lows)
      by (intros i ?%Hrows; unfold c; rewrite map2_length; lia).
    rewrite (map_ext _ (fun j => lanes (map (fun x => nth j x 0) (map c rows))) ) with (l := seq _ _).
    + rewrite inner_lanes, !pack_lanes; [| | easy | intros ? (i & <- & ?)%in_map_iff; auto].
      * clear Hrows. induction rows as [| i rows IH]; [cbn [map lanes fold_right]; ring |]. cbn [map].
        rewrite !lanes_cons, <- IH, apart_expanded by
          (auto with datatypes; rewrite Hc by (now left); unfold u; rewrite map2_length; lia). ring.
      * intros ? (i & <- & _)%in_map_iff. pose proof (grid_square top (Zpos span) Htop lows (place i)).
        unfold c. lia.
    + intros j. apply pack_lanes. intros ? (i & <- & _)%in_map_iff.
      pose proof (grid_entry top (Zpos span) Htop lows (place i) j). unfold c. lia.
  - intros i H. apply (grid_limit_spec top (Zpos (factor * span)) Htop eq_refl m (stretch factor lows)) in H; [| lia].
    rewrite grid_stretched, Hlows in H. specialize (Hfar i). apply Z.leb_le. unfold c, u in *. lia.
Qed.

(** The sieve loses no row that is within the limit. *)
Lemma sift_complete m factor v limit place rows (wanted : nat -> bool) :
  (forall i, In i rows -> length (place i) = length v) ->
  (forall i, wanted i = true -> apart m v (stretch factor (place i)) <= limit) ->
  filter wanted (sift m factor v limit (make_sieve (length v) place rows)) = filter wanted rows.
Proof.
  intros Hrows Hwanted. unfold make_sieve. cbv zeta. set (span := Z.to_pos _). set (lows := map _ (map _ _)).
  assert (Hv : length v = length lows) by (unfold lows; now rewrite !map_length, seq_length).
  destruct (sift_on_grid m factor v limit lows span place rows Hv) as (passes & -> & H); [now rewrite <- Hv |].
  rewrite filter_comm. apply filter_all. intros i [_ ?]%filter_In. auto.
Qed.
